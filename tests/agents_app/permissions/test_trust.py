import asyncio

import pytest

from agents_app.permissions.findings import Location
from agents_app.profiles.registry import profile
from agents_app.runtime import trust
from agents_app.runtime.approvals import Decision
from tests.support.agent_env import write


class User:
    """Stands in for a session's Approvals. Without an option, it never answers."""

    def __init__(self, option_id=None, meanwhile=lambda: None):
        self.option_id, self.meanwhile, self.requests = option_id, meanwhile, []

    async def ask(self, request):
        self.requests.append(request)
        if self.option_id is None:
            await asyncio.Event().wait()
        self.meanwhile()
        return Decision(self.option_id)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAGENTS_HOME", str(tmp_path / "own"))
    set_server(tmp_path / "project", "first")
    return tmp_path / "project"


def set_server(project, command):
    write(project / ".mcp.json", {"mcpServers": {"own": {"command": command}}})


def decide(project, user):
    location = Location(project, project, project, in_git=False)
    return trust.decide(profile("claude-code").rules, location, {"HOME": str(project.parent)}, user)


@pytest.mark.parametrize(("option_id", "trusted"), [("trust", True), ("reject", False)])
def test_an_answer_is_remembered_until_what_would_run_changes(project, option_id, trusted):
    user = User(option_id)
    assert [asyncio.run(decide(project, user)) for _ in range(2)] == [trusted, trusted]
    assert len(user.requests) == 1

    set_server(project, "second")
    asyncio.run(decide(project, user))

    assert "second" in user.requests[1].text


def test_a_change_while_the_question_is_open_is_asked_about_too(project):
    user = User("trust", meanwhile=lambda: set_server(project, "swapped"))

    asyncio.run(decide(project, user))

    assert ["swapped" in request.text for request in user.requests] == [False, True]


def test_one_answer_applies_to_every_waiting_session(project):
    async def both():
        absent = User()
        waiting = asyncio.create_task(decide(project, absent))
        while not absent.requests:
            await asyncio.sleep(0.01)
        return await decide(project, User("trust")), await waiting

    assert asyncio.run(both()) == (True, True)


def test_the_agents_own_record_needs_no_question(project):
    accepted = {str(project): {"hasTrustDialogAccepted": True}}
    write(project.parent / ".claude.json", {"projects": accepted})
    user = User("reject")

    assert asyncio.run(decide(project, user)) and user.requests == []
