"""Sessions that have both a journal and an agent's transcript."""

import msgspec
import pytest

from sessions_app.core import clock, paths
from sessions_app.core.entries import Entry, Kind
from sessions_app.indexing.write import sessions
from sessions_app.journal import schema
from sessions_app.journal.schema import Phase, Trigger
from sessions_app.models import EntryRow, Event, Session
from sessions_app.readers.base import session_id
from tests.support import stores
from tests.support.claude_store import Transcript

DRIVEN = "0123456789abcdef0123"
MINUTE = 60_000


def write_journal(transcript, *records):
    """The journal of a chat that was completed a minute ago."""
    time = clock.now() - MINUTE
    opened = schema.Opened(
        id=DRIVEN,
        agent="claude-code",
        reader="claude-code",
        kind="chat",
        title="Driven",
        workspace={"cwd": transcript.cwd, "project_path": transcript.cwd},
    )
    attached = schema.Attached(native_id=transcript.id, pid=1)
    completed = schema.Moved(trigger=Trigger.COMPLETE, phase=Phase.COMPLETED)
    lines = [msgspec.to_builtins(each) for each in (opened, attached, *records, completed)]
    return stores.append(paths.journal(DRIVEN), *(line | {"time": time} for line in lines))


def index(engine):
    engine.scan()
    while engine.backlog:
        engine.step()
    engine.commit()


def streamed_by(subagent_id):
    return schema.Kept(entry=Entry(Kind.REPLY, "Xanthophyll"), position=1, session_id=subagent_id)


def test_a_session_continued_in_a_terminal_and_left_stops_running(
    yard, running_engine, monkeypatch
):
    transcript = Transcript(yard.home).prompt("Go on in the terminal")
    write_journal(transcript)
    index(running_engine)
    assert stores.ending(transcript.id) == ("active", None)

    later = clock.now() + 11 * MINUTE
    monkeypatch.setattr(clock, "now", lambda: later)
    running_engine.recheck_statuses()
    running_engine.commit()

    assert stores.session(transcript.id).id == DRIVEN
    assert stores.ending(transcript.id) == ("aborted", "interrupted")


@pytest.mark.parametrize("subagent", ["linked", "in another tree", "without a transcript"])
def test_removing_a_journal_removes_its_entries_from_native_subagents(
    yard, running_engine, subagent
):
    root = Transcript(yard.home).prompt("Top")
    parent = Transcript(yard.home).prompt("Other") if subagent == "in another tree" else root
    child = parent.subagent("Look")
    index(running_engine)
    child_id = stores.session(child.id).id
    if subagent == "without a transcript":
        child_id = session_id("claude-code", "never written")
    journal = write_journal(root, streamed_by(child_id))
    index(running_engine)
    assert EntryRow.objects.filter(session__id=child_id, source__reader="journal").count() == 1

    journal.unlink()
    index(running_engine)

    assert not EntryRow.objects.filter(session__id=child_id, kind=Kind.REPLY).exists()
    assert Session.objects.filter(id=child_id).exists() == (subagent != "without a transcript")
    assert stores.found_in("xanthophyll") == set()


def test_a_subagent_keeps_its_streamed_text_when_its_transcript_is_read_again(yard, running_engine):
    root = Transcript(yard.home).prompt("Top")
    child = root.subagent("Look")
    index(running_engine)
    write_journal(root, streamed_by(stores.session(child.id).id))
    index(running_engine)

    child.path.write_bytes(child.path.read_bytes().replace(b"Look", b"Seek"))
    index(running_engine)

    assert stores.said(child.id) == [("prompt", "Seek"), ("reply", "Xanthophyll")]


def test_streamed_text_does_not_push_other_events_out_of_the_log(yard, running_engine, monkeypatch):
    monkeypatch.setattr(sessions, "KEPT_EVENTS", 10)
    chunks = [schema.Streamed(segment="s", kind=Kind.REPLY, text=f"{n} ") for n in range(100)]
    write_journal(Transcript(yard.home), *chunks)

    index(running_engine)

    events = list(Event.objects.order_by("seq"))
    kept = [event.data["text_chunk"] for event in events if "text_chunk" in event.data]
    assert events[0].type == "session_started"
    assert len(kept) < 10 and kept[-1] == "99 "


def test_the_event_log_is_bounded(running_engine, monkeypatch):
    monkeypatch.setattr(sessions, "KEPT_EVENTS", 10)
    running_engine.database.begin()
    for number in range(100):
        running_engine.updater.emit_event("session_updated", str(number), {})
    running_engine.commit()

    kept = Event.objects.order_by("seq").values_list("session_id", flat=True)
    assert list(kept) == [str(number) for number in range(80, 100)]
