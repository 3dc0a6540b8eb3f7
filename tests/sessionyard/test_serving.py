import json
import re
import signal
import socket
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT, Server, until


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


def test_an_import_that_was_cut_short_is_finished_at_the_start(yard):
    transcript = Transcript(yard.home).prompt("Prune the orchard").reply("Done.")
    imports, incoming = yard.own / "imports", yard.own / "imports/.incoming"
    yard.run("session", "export", transcript.id, "--output", yard.folder / "bundle")
    [exported] = (yard.folder / "bundle").iterdir()
    imports.mkdir(exist_ok=True)
    exported.parent.rename(incoming)

    until(yard.serve().sessions)

    assert [folder.name for folder in imports.iterdir()] == [exported.name]


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(yard):
    server = yard.serve()
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("POST", "/import/", headers={"Content-Length": str(2**31)})
        response = connection.getresponse()

        assert response.status == 413
        assert "limit of 1 GB" in json.load(response)["error"]
    assert server.sessions() == []


def test_an_idle_servers_event_loop_sleeps(yard):
    """Its timers once woke it three times a second."""
    server = yard.serve()
    server.http.get("/")
    loop_status = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/status")

    def sleeps():
        before = re.search(r"\nvoluntary_ctxt_switches.*", loop_status.read_text())[0]
        time.sleep(3)
        return before in loop_status.read_text()

    until(sleeps)
    with server.events():
        until(sleeps)


def test_the_server_does_not_load_twisteds_tls(yard):
    mapped = psutil.Process(yard.serve().process.pid).memory_maps()

    assert [each.path for each in mapped if "/cryptography/" in each.path] == []
