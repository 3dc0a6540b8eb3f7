import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agents_app.notifications import event_of
from sessions_app.models import Session
from tests.support.yard import until

WORKING, IDLE = (
    {"status": "active", "activity": "working"},
    {"status": "active", "activity": "idle"},
)
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.mark.parametrize(
    ("before", "after", "event"),
    [
        (WORKING, {"status": "active", "activity": "needs_you", "parent_id": "p"}, "needs_you"),
        (WORKING, IDLE, "finished"),
        (WORKING, IDLE | {"driven": {"problem": "Rate limited"}}, "failed"),
        (WORKING, {"status": "completed"}, "finished"),
        (WORKING, {"status": "completed", "parent_id": "p"}, None),
        (WORKING, {"status": "aborted", "reason": "max_time"}, "failed"),
        (WORKING, {"status": "aborted", "reason": "cancelled"}, None),
        (WORKING, {"status": "paused"}, None),
        (IDLE, {"status": "completed"}, None),
    ],
)
def test_what_is_worth_a_notification(before, after, event):
    assert event_of(Session(**before), Session(**after)) == event


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    received = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/", received
        server.shutdown()


def test_the_desktop_and_an_apprise_address_are_told_with_no_page_open(scripted, yard, webhook):
    (address, received), shown = webhook, yard.folder / "desktop"
    (yard.bin / "notify-send").write_text(f'#!/bin/sh\necho "$@" >> {shown}\n')
    (yard.bin / "notify-send").chmod(0o755)
    scripted.serve(f'[notifications]\napprise = ["{address}"]')

    task = scripted.start("RUN true", description=f"<b>Use {SECRET}", permissions="ask")
    until(lambda: received)
    scripted.choose(task, "allow_once")
    until(lambda: len(received) == 2)

    titles = ["Scripted agent needs you", "Scripted agent finished"]
    assert [each["title"] for each in received] == titles
    assert f"/sessions/{task}/" in received[0]["message"]
    assert shown.read_text().count("&lt;b&gt;Use") == 2
    assert SECRET not in json.dumps(received) + shown.read_text()
