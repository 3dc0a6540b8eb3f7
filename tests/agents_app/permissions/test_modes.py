import pytest

from agents_app.acp import choices
from agents_app.permissions.rules import Restrictions
from agents_app.profiles.registry import profile
from agents_app.runtime.modes import ModeTracker
from sessions_app.journal.schema import Option, Settings, UserRequest

ALLOW = Settings(permissions="allow")


def tracker(agent="claude-code", is_child=False, **settings):
    modes = ModeTracker(profile(agent), Settings(**settings), is_child=is_child)
    modes.current = modes.initial
    return modes


def answer(modes, request_kind, option_kind):
    request = UserRequest(id="1", title="", options=[], kind=request_kind)
    modes.record_answer(request, Option("1", option_kind, ""))


@pytest.mark.parametrize("mode", ["acceptEdits", "a-mode-of-a-later-release"])
def test_an_agent_cannot_widen_its_own_mode(mode):
    modes = tracker()
    answer(modes, "permission", "allow_once")

    assert not modes.accept(mode)
    assert modes.current == "default"


def test_the_users_answer_can_widen_a_roots_mode_once():
    modes = tracker()
    answer(modes, "plan", "allow_always")

    assert modes.accept("acceptEdits")
    assert not modes.accept("auto")


def test_a_child_whose_plan_is_approved_still_asks():
    modes = tracker(is_child=True, mode="plan")
    answer(modes, "plan", "allow_always")

    assert not modes.accept("acceptEdits")
    assert modes.accept("default")


def test_nothing_is_granted_while_the_agent_is_in_a_plan_mode_that_it_chose():
    modes = tracker(permissions="allow")
    assert modes.allows_everything(ALLOW)

    assert modes.accept("plan")

    assert not modes.allows_everything(ALLOW)


def test_granting_stops_as_soon_as_the_user_changes_to_ask():
    assert not tracker(permissions="allow").allows_everything(Settings())


@pytest.mark.parametrize(("chosen", "expected"), [("", "mine"), ("build", "build")])
def test_opencode_starts_in_the_users_default_mode_unless_one_is_chosen(chosen, expected):
    modes = tracker("opencode", mode=chosen)
    modes.restrictions = Restrictions(default_mode="mine")

    assert modes.initial == expected


def test_both_kinds_of_update_report_a_mode():
    option = {"id": "m", "category": "mode", "currentValue": "plan", "options": []}
    updates = [
        {"sessionUpdate": "current_mode_update", "currentModeId": "plan"},
        {"sessionUpdate": "config_option_update", "configOptions": [option]},
        {"sessionUpdate": "plan"},
    ]

    assert [choices.reported_mode(each) for each in updates] == ["plan", "plan", ""]
