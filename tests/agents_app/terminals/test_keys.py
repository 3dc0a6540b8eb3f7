"""Keys go only to a screen that is recognised, and that shows the very request."""

import asyncio
import dataclasses
import time

import pytest

from agents_app.profiles import screens
from agents_app.terminals import keys
from agents_app.terminals.channel import NotReady
from sessions_app.core.errors import Conflict
from sessions_app.journal.schema import UserRequest

RULE = "─" * 40


def dialog(command, first_option="Yes, allow once"):
    return (
        f"  ? Shell {command} ←\n    {command}\n  Allow execution of: 'touch'?\n"
        f"  › 1. {first_option}\n    2. No\n"
    )


def input_box(typed="Type your message or @path/to/file"):
    return f"{RULE}\n> {typed}\n{RULE}\n  ? for shortcuts\n"


class FakePane:
    id = "%1"

    def __init__(self, screen, *next_screens, ignores_keys_seconds=0):
        """Each key that it does not ignore brings the next screen, while there is one."""
        self.screen, self.sent, self._next_screens = screen, [], iter(next_screens)
        self._takes_keys_at = time.monotonic() + ignores_keys_seconds

    async def read(self):
        return self.screen

    async def require_foreground(self):
        pass

    async def press(self, key):
        self.sent.append(key)
        if time.monotonic() >= self._takes_keys_at:
            self.screen = next(self._next_screens, self.screen)

    paste = press


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in ("_DRAW_SECONDS", "_REACTION_SECONDS", "_SETTLE_SECONDS"):
        monkeypatch.setattr(keys, name, 0)


def channel_to(pane, stated=None, **patterns):
    async def stated_activity():
        return stated

    patterns = dataclasses.replace(screens.QWEN_CODE, **patterns)
    return keys.KeysChannel(pane, patterns, stated_activity)


def request_for(command):
    return UserRequest(id=command, title=command, command=command, options=[])


def answer(pane, *commands, **patterns):
    pending = list(map(request_for, commands))
    asyncio.run(channel_to(pane, **patterns).answer(pending[0], lambda: pending, allow=True))


@pytest.mark.parametrize("next_screen", [input_box(), dialog("touch b")])
def test_the_request_on_the_screen_is_answered(next_screen):
    answer(pane := FakePane(dialog("touch a"), next_screen), "touch a", "touch b")

    assert pane.sent == ["1"]


def test_an_answer_waits_until_a_new_dialog_takes_keys():
    pane = FakePane(dialog("touch a"), input_box(), ignores_keys_seconds=0.05)

    answer(pane, "touch a", dialog_ignores_keys_seconds=0.1)

    assert (pane.sent, pane.screen) == (["1"], input_box())


def test_cancelling_waits_until_a_new_dialog_takes_keys():
    pane = FakePane(dialog("touch a"), input_box(), ignores_keys_seconds=0.05)

    asyncio.run(channel_to(pane, dialog_ignores_keys_seconds=0.1).stop_turn())

    assert (pane.sent, pane.screen) == (["Escape"], input_box())


def test_an_ignored_answer_is_reported_and_not_repeated():
    with pytest.raises(Conflict, match="still shows this request"):
        answer(pane := FakePane(dialog("touch a")), "touch a")

    assert pane.sent == ["1"]


def test_the_same_command_asked_again_is_not_taken_for_an_ignored_answer():
    pane, first, second = (
        FakePane(dialog("touch a")),
        request_for("touch a"),
        request_for("touch a"),
    )

    asyncio.run(channel_to(pane).answer(first, lambda: [second if pane.sent else first], True))

    assert pane.sent == ["1"]


def test_a_message_is_pasted_and_submitted():
    pane = FakePane(input_box(), input_box("hello"), input_box())

    asyncio.run(channel_to(pane).send("hello"))

    assert pane.sent == ["hello", "Enter"]


def test_a_message_that_stays_in_the_input_box_is_reported():
    pane = FakePane(input_box(), input_box("hello"), input_box("hello\n"))

    with pytest.raises(Conflict, match="still in the input box"):
        asyncio.run(channel_to(pane).send("hello"))

    assert pane.sent == ["hello", "Enter"]


@pytest.mark.parametrize(
    "screen",
    [
        dialog("touch b"),
        dialog("touch a; rm -r ."),
        dialog("touch a", first_option="Yes, always allow"),  # a newer version
        dialog("touch a") + input_box(),  # the agent's own output imitates a dialog
        "$ \n",
    ],
)
def test_any_other_screen_gets_no_answer(screen):
    with pytest.raises(Conflict, match="Nothing was sent"):
        answer(pane := FakePane(screen), "touch a")

    assert pane.sent == []


@pytest.mark.parametrize("screen", [dialog("touch a"), input_box("half a thought"), "Newer UI\n"])
def test_a_message_waits_unless_the_input_box_is_shown_and_empty(screen):
    pane = FakePane(screen)

    with pytest.raises(NotReady):
        asyncio.run(channel_to(pane).send("1"))

    assert pane.sent == []


def test_an_agent_that_says_it_works_is_busy_even_if_its_screen_looks_idle():
    channel = channel_to(pane := FakePane(input_box()), stated="working")

    with pytest.raises(NotReady):
        asyncio.run(channel.send("1"))
    with pytest.raises(Conflict, match="still working"):
        asyncio.run(channel.stop_turn())

    assert pane.sent == ["Escape"]


def test_an_unknown_screen_is_not_sent_escape():
    pane = FakePane("Newer UI\n")

    with pytest.raises(Conflict, match="does not recognise"):
        asyncio.run(channel_to(pane).stop_turn())

    assert pane.sent == []
