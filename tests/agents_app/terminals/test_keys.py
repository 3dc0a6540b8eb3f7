"""Keys go only to a screen that is recognised, and that shows the very request."""

import asyncio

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

    def __init__(self, screen):
        self.screen, self.sent = screen, []

    async def read(self):
        return self.screen

    async def require_foreground(self):
        pass

    async def press(self, key):
        self.sent.append(key)

    paste = press


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(keys, "_DRAW_SECONDS", 0)


def channel_to(pane, stated=None):
    async def stated_activity():
        return stated

    return keys.KeysChannel(pane, screens.QWEN_CODE, stated_activity)


def answer(pane, *commands):
    pending = [UserRequest(id=each, title=each, command=each, options=[]) for each in commands]
    asyncio.run(channel_to(pane).answer(pending[0], lambda: pending, allow=True))


def test_the_request_on_the_screen_is_answered():
    answer(pane := FakePane(dialog("touch a")), "touch a", "touch b")

    assert pane.sent == ["1"]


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


def test_an_agent_that_says_it_works_is_busy_even_if_its_screen_looks_idle(monkeypatch):
    monkeypatch.setattr(keys, "_REACTION_SECONDS", 0)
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
