import os
from datetime import UTC, datetime, timedelta

import pytest

from sessions_app.queries import find_session
from sessions_app.trouble import troubles_of
from tests.support.claude_store import Transcript


@pytest.fixture
def kinds(indexed):
    def of(session):
        indexed()
        found = find_session(session.id)
        return [each.kind for each in troubles_of([found])[found.id]]

    return of


@pytest.mark.parametrize(
    ("steps", "warns"),
    [
        ("fail fail", False),
        ("fail fail fail", True),
        ("fail read fail read fail", True),
        ("fail edit fail edit fail edit fail", False),
        ("fail edit fail edit fail edit fail edit fail", True),
        ("fail fail fail pass", False),
        ("fail fail fail read read read read", False),
        ("fail fail prompt fail", False),
    ],
)
def test_a_call_that_keeps_failing(yard, kinds, steps, warns):
    session = Transcript(yard.home).prompt("Fix it")
    actions = {
        "fail": lambda: session.bash("make", "no", exit_code=2),
        "pass": lambda: session.bash("make"),
        "read": lambda: session.read("/a.py"),
        "edit": lambda: session.edit("/a.py", "a", "b"),
        "prompt": lambda: session.prompt("Again"),
    }
    for step in steps.split():
        actions[step]()

    assert kinds(session) == (["repeated_failure"] if warns else [])


@pytest.mark.parametrize(
    ("minutes", "status", "found"), [(1, "busy", []), (40, "busy", ["silence"]), (40, "idle", [])]
)
def test_a_long_silence_in_mid_turn(yard, kinds, minutes, status, found):
    session = Transcript(yard.home, start=datetime.now(UTC) - timedelta(minutes=minutes))
    session.prompt("Build").call("Bash", {"command": "make"}).pid_file(os.getpid(), status)

    assert kinds(session) == found


def test_two_live_sessions_that_edit_one_file(yard, kinds):
    one, two, apart = (Transcript(yard.home).prompt(title) for title in ("One", "Two", "Apart"))
    one.edit("/shop/a.py", "a", "b")
    two.edit("/shop/a.py", "c", "d")
    apart.edit("/shop-worktree/a.py", "a", "b")

    assert [kinds(each) for each in (one, two, apart)] == [["shared_file"], ["shared_file"], []]


def test_a_session_and_its_own_subagent_may_edit_one_file(yard, kinds):
    parent = Transcript(yard.home).prompt("One").edit("/shop/a.py", "a", "b")
    parent.subagent("Go on").edit("/shop/a.py", "b", "c")

    assert kinds(parent) == []
