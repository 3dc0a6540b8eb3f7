from contextlib import closing

from sessions_app.indexing import scheduler
from sessions_app.indexing.engine import Engine
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript


def test_an_active_source_is_polled_where_file_events_miss_appends(yard, indexed, monkeypatch):
    monkeypatch.setattr(scheduler, "EVENTS_MISS_APPENDS", True)
    transcript = Transcript(yard.home).prompt("Build it")
    indexed()

    with closing(Engine(serving=True, since=0)) as engine:
        engine.scan()
        transcript.reply("Built.")
        with closing(scheduler.ScanScheduler(engine, post=lambda work: None)) as without_events:
            without_events.tick()
        engine.step()

    assert find_session(transcript.id).status == "completed"
