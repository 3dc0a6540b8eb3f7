"""The local server, from its start to an orderly stop. This installs Twisted's reactor."""

import asyncio
import json
import logging
import signal
import socket
from collections.abc import Callable

from daphne import http_protocol
from daphne.server import twisted_loop

from agents_app import background, lifespan
from sessions_app.bundle_format.layout import MAX_UPLOAD_BYTES
from sessionyard.access.connection import Application
from sessionyard.daphne_server import PacedServer
from team_app.machine.watch import follow_membership

logger = logging.getLogger(__name__)

_MAX_BODY_BYTES = MAX_UPLOAD_BYTES + 2**20  # with room for a form's other fields
_STOP_SECONDS = 20


class BoundedRequest(http_protocol.WebRequest):  # type: ignore[misc]
    """Twisted saves a whole body before any view, or the token's check, can refuse it."""

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._refuse_past_limit(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        super().handleContentChunk(data)
        self._refuse_past_limit(self.content.tell())

    def _refuse_past_limit(self, size: int) -> None:
        if size > _MAX_BODY_BYTES and not self.transport.disconnecting:
            error = f"The request is larger than the limit of {MAX_UPLOAD_BYTES >> 30} GB."
            head = "HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\n"
            answer = f"{head}Connection: close\r\n\r\n{json.dumps({'error': error})}"
            self.transport.write(answer.encode())
            self.transport.loseConnection()


def run(
    application: Application, listener: socket.socket, base_url: str, on_ready: Callable[[], None]
) -> None:
    """Serve until a signal arrives; then stop the agents, and return."""
    http_protocol.WebRequest = BoundedRequest  # Daphne has no setting for it
    server = PacedServer(
        application,
        endpoints=[f"fd:fileno={listener.detach()}"],
        signal_handlers=False,
        websocket_timeout=-1,
        request_buffer_size=2**18,
    )

    async def live() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            twisted_loop.add_signal_handler(number, stop.set)
        try:
            await lifespan.start(base_url)
            on_ready()
            team_link = background.spawn(follow_membership())
            await stop.wait()
            await background.stop(team_link)
            await asyncio.wait_for(lifespan.stop(), _STOP_SECONDS)
        except TimeoutError:
            logger.warning("Some agents did not stop in time, and are being killed.")
        finally:
            server.stop()

    life = twisted_loop.create_task(live())
    server.run()
    life.result()
