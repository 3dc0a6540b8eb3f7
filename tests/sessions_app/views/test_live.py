import asyncio
import json
import os
import re
import shutil
import time
from contextlib import suppress
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from sessions_app.indexing.state import Progress
from sessions_app.live import feeds, schedule
from sessions_app.live.feeds import Scope
from sessions_app.live.frames import Frame, reader_for
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript
from tests.support.yard import until


def feed_from_now(transcript):
    session = find_session(transcript.id)
    cursor = {"session": session.id, "revision": session.revision, "epoch": session.epoch}
    feed = feeds.feed_for(QueryDict(urlencode({"page": "session", **cursor})))
    feed.update(Scope.PAGE, Frame.read())
    return feed


def test_an_update_holds_only_what_changed(past, indexed):
    session = past().prompt("Plant").reply("Digging").call("Bash", {"command": "dig"})
    indexed()
    feed = feed_from_now(session)
    assert feed.update(Scope.PAGE, Frame.read()) == {}
    session.result("a hole").reply("Planted")
    indexed()
    with CaptureQueriesContext(connection) as queries:
        (call_seq, call), (_, reply) = feed.update(Scope.PAGE, Frame.read())["entries"]
    assert call_seq == 2 and "a hole" in call and "Planted" in reply
    assert len(queries) <= 13


def test_new_entries_go_ahead_of_the_totals(past, indexed):
    session = past().prompt("Plant").reply("Digging")
    indexed()
    feed, frame = feed_from_now(session), Frame.read()
    session.reply("Planted")
    indexed()
    with CaptureQueriesContext(connection) as queries:
        news = feed.update(Scope.NEWS, frame)
    assert news.keys() == {"entries", "cursor"} and len(queries) <= 4

    rest = feed.update(Scope.PAGE, frame)
    assert "session-facts" in rest["parts"] and "tree_entries" in rest and "entries" not in rest


def test_a_new_status_does_not_wait_for_a_turn(yard, indexed):
    session = Transcript(yard.home).prompt("Plant")
    session.pid_file(os.getpid(), "busy")
    indexed()
    feed = feed_from_now(session)
    session.call("Bash", {"command": "dig"}).pid_file(os.getpid(), "waiting")
    indexed()
    assert "Needs you" in feed.update(Scope.NEWS, Frame.read())["parts"]["session-heading"]


class BusyFeed(feeds.Feed):
    takes_turns = True

    def concerns(self, changed):
        return True


@pytest.fixture
def frames_read(monkeypatch):
    frames = []

    def read():
        frames.append(Frame(time.monotonic(), Progress(), [], []))
        return frames[-1]

    monkeypatch.setattr(Frame, "read", read)
    turns = {Scope.SUMMARIES: schedule.Turns(0.5), Scope.TIMELINE: schedule.Turns(1000)}
    monkeypatch.setattr(schedule, "_turns", turns)
    return frames


def test_busy_pages_take_turns_and_a_hidden_one_waits_until_it_is_shown(frames_read):
    async def scopes():
        pages = [schedule.Schedule(BusyFeed(), reader_for(None)) for _ in range(3)]
        hidden, first, second = pages
        hidden.hide()
        for page in pages:
            await page.first()
            page.subscription.add(frozenset("a"))
        found = [(await page.next())[0] for page in (hidden, first, second, second)]
        hidden.show()
        return [*found, (await hidden.next())[0]]

    *found, shown = asyncio.run(scopes())
    assert found == [Scope.NEWS, Scope.PAGE, Scope.NEWS, Scope.SUMMARIES]
    assert Scope.SUMMARIES | Scope.TIMELINE in shown


def test_no_page_waits_for_its_turn_without_end():
    turns = schedule.Turns(1)
    assert max(turns.take(now=0) for _ in range(1000)) == schedule.MOST_TURNS_AHEAD


def test_the_frame_is_read_once_for_all_of_a_viewers_pages(frames_read):
    async def read_for(viewers):
        readers, moment = [reader_for(viewer) for viewer in viewers], time.monotonic()
        return await asyncio.gather(*(reader.read_since(moment) for reader in readers))

    *anns, bobs = asyncio.run(read_for(["ann"] * 20 + ["bob"]))
    assert len(frames_read) == 2 and not any(frame is bobs for frame in anns)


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
    update = feed.update(Scope.PAGE, Frame.read())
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


def test_an_open_page_follows_an_index_that_was_built_again(yard):
    Transcript(yard.home).prompt("Plant")
    server = yard.serve()
    until(server.sessions)
    headers = {"Authorization": f"Bearer {server.token}"}
    address = f"{server.url.replace('http', 'ws')}/live/?page=history"

    def is_listed(title):
        with (
            suppress(ConnectionClosed),
            connect(address, additional_headers=headers, proxy=None) as socket,
        ):
            return title in socket.recv(30)

    until(lambda: is_listed("Plant"))
    shutil.rmtree(yard.own / "cache")
    Transcript(yard.home).prompt("Prune")
    until(lambda: is_listed("Prune"))
