"""One web process of the team server. Importing this installs Twisted's reactor."""

import asyncio
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable

from daphne import http_protocol
from daphne.server import twisted_loop
from django.conf import settings
from django.db import connection

from sessions_app.core import paths
from sessionyard.daphne_server import PacedServer
from sessionyard.team.asgi import build_application
from team_app import protocol
from team_app.server.upkeep import keep_up
from team_app.server.wake_up import wake_up

_POOL = {"min_size": 2, "max_size": 20, "timeout": 10, "reconnect_timeout": 3}
_STARTS_A_PROGRAM = frozenset(("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"))
_TOO_LARGE = b"HTTP/1.1 413 Content Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class SmallRequest(http_protocol.WebRequest):  # type: ignore[misc]
    """Twisted saves a whole body before anyone has checked who sends it."""

    def handleContentChunk(self, data: bytes) -> None:
        if self.content.tell() <= 2 * settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            super().handleContentChunk(data)
        elif not self.transport.disconnecting:
            self.transport.write(_TOO_LARGE)
            self.transport.loseConnection()


def run(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until a signal arrives."""
    # Only now, since a pool would turn the reason why a first connection fails into a timeout.
    connection.settings_dict["OPTIONS"]["pool"] = _POOL
    # Exports spool to the home. An empty one also keeps this host's config and marks out of pages.
    with tempfile.TemporaryDirectory(prefix="sessionyard-team-") as home:
        os.environ["OPENAGENTS_HOME"] = home
        paths.prepare()
        try:
            _serve(listener, on_ready)
        finally:
            connection.close_pool()  # type: ignore[attr-defined]


def _serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    http_protocol.WebRequest = SmallRequest  # Daphne has no setting for it
    server = PacedServer(
        build_application(),
        endpoints=[f"fd:fileno={listener.detach()}"],
        signal_handlers=False,
        websocket_timeout=-1,
        websocket_max_message_size=protocol.MAX_MESSAGE_BYTES,
        websocket_max_frame_size=protocol.MAX_MESSAGE_BYTES,
        request_buffer_size=2**18,
    )
    sys.addaudithook(_refuse_programs)

    async def live() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            twisted_loop.add_signal_handler(number, stop.set)
        tasks = [asyncio.create_task(each) for each in (wake_up.run(), keep_up(), stop.wait())]
        try:
            on_ready()
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            server.stop()

    life = twisted_loop.create_task(live())
    server.run()
    life.result()


def _refuse_programs(event: str, arguments: tuple[object, ...]) -> None:
    """A second line behind the list of routes: paths here come from other people's machines."""
    if event in _STARTS_A_PROGRAM:
        raise PermissionError("The team server runs no program.")
