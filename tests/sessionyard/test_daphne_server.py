"""The checkers that sleep must still do their work. Twisted's reactor needs its own process."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.yard import CHECKOUT

pytestmark = pytest.mark.server

SERVER = """
import asyncio, socket
from sessionyard import daphne_server

async def application(scope, receive, send):
    await send({"type": "websocket.accept"})
    if scope["path"] == "/fails":
        await receive(), await receive()
        raise RuntimeError
    try:
        await asyncio.Event().wait()
    finally:
        print("cancelled", flush=True)

listener = socket.create_server(("127.0.0.1", 0))
listener.setblocking(False)
port = listener.getsockname()[1]
daphne_server._TIMEOUT_CHECK_SECONDS = 0.1
server = daphne_server.PacedServer(
    application, [f"fd:fileno={listener.detach()}"], websocket_timeout=TIMEOUT,
    application_close_timeout=0.1,
)
daphne_server.reactor.callLater(2.5, print, port, flush=True)  # both are asleep by then
server.run()
"""


@contextmanager
def serving(websocket_timeout=-1):
    command = [sys.executable, "-c", SERVER.replace("=TIMEOUT", f"={websocket_timeout}")]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"ws://127.0.0.1:{int(process.stdout.readline())}", process.stdout
        finally:
            process.kill()


def test_a_failed_application_closes_its_socket():
    with serving() as (url, _), connect(f"{url}/fails", proxy=None) as socket:
        socket.send("now")
        with pytest.raises(ConnectionClosed):
            socket.recv(30)


def test_an_application_that_outlives_its_client_is_cancelled():
    with serving() as (url, printed):
        with connect(url, proxy=None):
            pass
        assert printed.readline() == "cancelled\n"


def test_a_socket_is_checked_for_its_time_limits():
    with (
        serving(websocket_timeout=1) as (url, _),
        connect(url, proxy=None) as socket,
        pytest.raises(ConnectionClosed),
    ):
        socket.recv(30)
