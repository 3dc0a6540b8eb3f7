import json
import re
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from websockets.sync.client import connect

from sessions_app.live import feeds
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript
from tests.support.yard import until


def feed_from_now(transcript):
    session = find_session(transcript.id)
    cursor = {"session": session.id, "revision": session.revision, "epoch": session.epoch}
    feed = feeds.feed_for(QueryDict(urlencode({"page": "session", **cursor})))
    feed.update(feeds.Scope.PAGE)
    return feed


def test_an_update_holds_only_what_changed(past, indexed):
    session = past().prompt("Plant").reply("Digging").call("Bash", {"command": "dig"})
    indexed()
    feed = feed_from_now(session)
    assert feed.update(feeds.Scope.PAGE) == {}
    session.result("a hole").reply("Planted")
    indexed()
    with CaptureQueriesContext(connection) as queries:
        (call_seq, call), (_, reply) = feed.update(feeds.Scope.PAGE)["entries"]
    assert call_seq == 2 and "a hole" in call and "Planted" in reply
    assert len(queries) <= 13


@pytest.mark.parametrize("change", ["rewind", "replacement", "flood"])
def test_a_page_reloads_what_cannot_be_patched(past, indexed, monkeypatch, change):
    monkeypatch.setattr(feeds, "MAX_CHANGED_ROWS", 4 if change == "flood" else 100)
    session = past().prompt("Plant").reply("Planted")
    fork = session.last_uuid
    session.prompt("Pears").reply("No")
    indexed()
    feed = feed_from_now(session)
    if change == "rewind":
        session.last_uuid = fork
    elif change == "replacement":
        session.path.write_text("")
        session.last_uuid = None  # another, longer conversation, which is therefore not merged
    for _ in range(1 if change == "rewind" else 3):
        session.prompt("Plums").reply("Yes")
    indexed()
    update = feed.update(feeds.Scope.PAGE)
    assert update["reset"] and "entries" not in update


def test_a_stalled_page_is_sent_nothing_and_then_misses_nothing(yard):
    session = Transcript(yard.home).prompt("Plant")
    server = yard.serve()
    session_id = until(server.sessions)[0]["id"]
    html = server.http.get(f"/sessions/{session_id}/").text
    cursor = dict(re.findall(r'data-(revision|epoch)="([^"]*)"', html))
    query = urlencode({"page": "session", "session": session_id, **cursor})
    headers = {"Authorization": f"Bearer {server.token}"}
    address = f"{server.url.replace('http', 'ws')}/live/?{query}"
    with connect(address, additional_headers=headers, proxy=None, max_size=2**20) as socket:
        assert "entries" not in json.loads(socket.recv(30))
        for number in range(40):
            session.reply(f"Reply {number} " + "x" * 30_000)
        until(lambda: len(server.messages(session_id)) == 41)
        with pytest.raises(TimeoutError):
            socket.recv(0)
        socket.send("ack")
        line = socket.recv(30)
        while not line.endswith("\n"):
            line += socket.recv(30)
    assert len(line) > 2**20
    assert [seq for seq, _ in json.loads(line)["entries"]] == list(range(1, 41))
