import pytest

from agents_app.actions import end_program
from sessions_app.core.errors import Conflict
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript


@pytest.fixture
def running(terminal_session, indexed):
    def index(**options):
        transcript, process = terminal_session("Build it", **options)
        indexed()
        return find_session(transcript.id), process

    return index


def test_the_confirmed_process_is_ended_and_its_exit_reported(running):
    session, process = running()
    assert end_program.target(session).pid == process.pid
    assert "has exited" in end_program.end(session, process.pid)
    assert not process.running


def test_a_process_that_goes_on_is_reported_and_not_killed(running, monkeypatch):
    monkeypatch.setattr(end_program, "PATIENCE_SECONDS", 0.2)
    session, process = running(on_signal="SIG_IGN")
    assert "still running" in end_program.end(session, process.pid)
    assert process.running


@pytest.mark.parametrize(
    ("difference", "reason"),
    [
        ({"started": 1.0}, "already exited"),
        ({"guessed": True}, "not known for certain"),
        ({"exclusive": False}, "serves other sessions"),
    ],
)
def test_a_reused_guessed_or_shared_process_is_never_signalled(running, difference, reason):
    session, process = running()
    session.process |= difference
    with pytest.raises(Conflict, match=reason):
        end_program.end(session, process.pid)
    assert process.running


def test_a_confirmation_holds_for_the_process_that_it_named(running, terminal_session):
    session, process = running()
    _, earlier = terminal_session("Another")
    with pytest.raises(Conflict, match="Nothing was sent"):
        end_program.end(session, earlier.pid)
    assert process.running and earlier.running


def test_a_session_known_only_by_its_writes_cannot_be_cancelled(yard, indexed, client):
    transcript = Transcript(yard.home).prompt("Build it").call("Bash", {"command": "make"})
    indexed()
    session = find_session(transcript.id)
    assert session.status == "active"
    assert "not known for certain" in end_program.why_not_end(session)
    assert "not known for certain" in client.get(f"/sessions/{session.id}/").text
