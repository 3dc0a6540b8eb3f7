from dataclasses import asdict

import pytest

from agents_app.actions.availability import Owner, Situation, available_actions
from sessions_app.core.errors import Conflict
from sessions_app.core.status import Status


def driven(status=Status.ACTIVE, **facts):
    owner = Owner.SESSIONYARD if status in (Status.ACTIVE, Status.PAUSED) else Owner.NOBODY
    return Situation(status=status, owner=owner, was_driven=True, **facts)


def terminal(**facts):
    facts.setdefault("why_not_end", "" if facts.get("other_pid") else "Unknown process")
    return Situation(status=Status.ACTIVE, owner=Owner.TERMINAL, **facts)


def ended(status=Status.COMPLETED, **facts):
    return Situation(status=status, owner=Owner.NOBODY, **facts)


def native_subagent(**facts):
    return Situation(status=Status.ACTIVE, owner=Owner.PARENT_AGENT, why_read_only="Own", **facts)


@pytest.mark.parametrize(
    ("situation", "usable"),
    [
        (driven(), "message pause complete cancel delegate change_permissions"),
        (driven(Status.PAUSED), "message resume complete cancel delegate change_permissions"),
        (driven(Status.COMPLETED), "message resume delegate change_permissions"),
        (driven(Status.ABORTED), "message resume change_permissions"),
        (driven(takes_messages=False), "pause complete cancel delegate change_permissions"),
        (driven(reached_max_depth=0), "message pause complete cancel change_permissions"),
        (driven(Status.PAUSED, why_not_launch="Gone"), "complete cancel change_permissions"),
        (ended(), "message resume delegate"),
        (ended(Status.ABORTED, agent_can_fork=True), "message resume fork"),
        (ended(why_read_only="Imported", agent_can_fork=True), ""),
        (ended(why_not_launch="Gone", agent_can_fork=True), ""),
        (terminal(why_not_stop="Unknown process"), "message resume"),
        (terminal(other_pid=7, why_not_stop="No channel"), "end_program"),
        (terminal(other_pid=7, agent_can_fork=True), "cancel end_program fork"),
        (
            terminal(other_pid=7, terminal_takes_messages=True, is_in_tmux=True),
            "message cancel end_program show_in_terminal",
        ),
        (native_subagent(), "cancel"),
        (native_subagent(why_not_stop="Cancel its parent"), ""),
    ],
)
def test_usable_buttons(situation, usable):
    actions = asdict(available_actions(situation))

    found = {name for name, each in actions.items() if each["shown"] and not each["why_not"]}
    assert found == set(usable.split())


@pytest.mark.parametrize(
    ("situation", "action", "reason"),
    [
        (driven(), "resume", "Cannot resume a session that is active"),
        (driven(Status.COMPLETED), "pause", "Cannot pause a session that is completed"),
        (driven(Status.ABORTED), "complete", "Cannot complete a session that is aborted"),
        (driven(Status.ABORTED), "delegate", "Resume it first"),
        (driven(reached_max_depth=1), "delegate", "only 1 level deep"),
        (driven(takes_messages=False), "message", "allow_user_interaction"),
        (ended(), "pause", "does not run this session"),
        (ended(), "fork", "cannot fork"),
        (ended(why_read_only="Imported"), "complete", "Imported"),
        (ended(why_not_launch="Gone"), "resume", "Gone"),
        (terminal(), "message", '"force": true'),
        (terminal(guessed_pid=7), "message", 'Process 7 probably .* "force": true'),
        (terminal(other_pid=7), "end_program", 'whole program.* "force": true'),
        (driven(), "end_program", "does not run in a terminal"),
        (terminal(), "delegate", "another process"),
        (terminal(other_pid=7), "resume", "Process 7 .* End that process first"),
        (terminal(other_pid=7, agent_can_fork=True), "message", "or fork the session"),
        (terminal(why_not_stop="Stop it there"), "cancel", "Stop it there"),
    ],
)
def test_an_unavailable_action_gives_its_reason(situation, action, reason):
    with pytest.raises(Conflict, match=reason):
        getattr(available_actions(situation), action).require()


def test_force_overrides_a_suspected_writer_but_not_a_known_one():
    available_actions(terminal()).resume.require(confirmed=True)

    with pytest.raises(Conflict, match="Process 7"):
        available_actions(terminal(other_pid=7)).resume.require(confirmed=True)


@pytest.mark.parametrize(
    ("situation", "action"), [(driven(Status.PAUSED), "pause"), (ended(), "cancel")]
)
def test_repeating_pause_or_cancel_is_not_an_error(situation, action):
    availability = getattr(available_actions(situation), action)

    assert (availability.shown, availability.why_not) == (False, "")
