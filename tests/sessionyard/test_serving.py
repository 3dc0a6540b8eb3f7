import signal
import socket
import sys

import pytest

from tests.support.yard import CHECKOUT, Server


def test_a_busy_port_is_a_clear_error(yard):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = yard.run("serve", "--no-browser", "--port", port, check=False)

    assert done.returncode == 1
    assert f"Port {port} is in use" in done.stderr


def test_a_second_server_on_one_home_is_refused_and_the_first_goes_on(yard):
    first = yard.serve()

    second = yard.run("--no-browser", "--port", 0, check=False)

    assert second.returncode == 1
    assert "already running" in second.stderr
    assert first.sessions() == yard.json("session", "list") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_cleanly_and_the_token_is_kept(yard, number):
    first = yard.serve()
    with first.events():
        assert first.stop(number) == 0

    assert first.log.read_text() == ""
    assert yard.serve().token == first.token
    assert (yard.own / "token").stat().st_mode & 0o077 == 0
    assert yard.own.parent.stat().st_mode & 0o077 == 0


def test_runserver_gives_the_dashboard(yard):
    server = Server(yard, "runserver", "0", command=(sys.executable, CHECKOUT / "manage.py"))

    assert "Sessionyard" in server.http.get("/").text
