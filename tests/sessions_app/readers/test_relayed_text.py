"""User-role text from another agent or a program is never a prompt, in any reader."""

from datetime import UTC, datetime

import pytest

from sessions_app.core.entries import Kind
from sessions_app.readers import registry
from tests.sessions_app.readers.codex import rollouts
from tests.sessions_app.readers.gemini_cli import chats
from tests.sessions_app.readers.qwen_code import records as qwen
from tests.support import stores
from tests.support.claude_store import Transcript

WRAPPED = '<teammate-message teammate_id="scout">Found it</teammate-message>'
NOTIFICATION = "<task-notification>Done</task-notification>"


def claude(text, **fields):
    return {"type": "user", "message": {"content": text}, **fields}


def mail(author, recipient):
    fields = {"author": author, "recipient": recipient, "trigger_turn": True}
    return rollouts.item("agent_message", content="Found it", **fields)


@pytest.mark.parametrize(
    ("agent", "record"),
    [
        ("claude-code", claude("Found it", origin={"kind": "peer"})),
        ("claude-code", claude("Go on", origin={"kind": "coordinator"})),
        ("claude-code", claude(f"Another Claude session sent a message:\n{WRAPPED}\nTreat it so.")),
        ("claude-code", claude('<cross-session-message from="a">Hi</cross-session-message>')),
        ("claude-code", claude(WRAPPED, teamName="t", agentName="a", parentUuid="earlier")),
        ("codex", mail("/root/scout", "/root")),
        ("codex", rollouts.message("user", WRAPPED)),
        ("gemini-cli", chats.user("m", WRAPPED)),
        ("qwen-code", qwen.user("u", "Go on", externalInputKind="message")),
        ("qwen-code", qwen.user("u", "Check the build", subtype="cron")),
        ("opencode", {"part": {"type": "text", "text": WRAPPED}, "of": {"role": "user"}}),
    ],
)
def test_relayed_text_is_context(agent, record):
    assert {entry.kind for entry in registry.reader(agent).entries(record)} == {Kind.CONTEXT}


USER_RECORDS = {
    "claude-code": claude,
    "codex": lambda text: rollouts.message("user", text),
    "gemini-cli": lambda text: chats.user("m", text),
    "qwen-code": lambda text: qwen.user("u", text),
    "opencode": lambda text: {"part": {"type": "text", "text": text}, "of": {"role": "user"}},
    "wave": lambda text: {"role": "user", "blocks": [{"type": "text", "content": text}]},
}


def prompts(agent, text):
    entries = registry.reader(agent).entries(USER_RECORDS[agent](text))
    return [entry.text for entry in entries if entry.kind is Kind.PROMPT]


@pytest.mark.parametrize("agent", USER_RECORDS)
@pytest.mark.parametrize(
    ("text", "typed"),
    [
        (f"{WRAPPED}\n{NOTIFICATION}", []),
        (f"{WRAPPED}\nFix it", ["Fix it"]),
        (f"Why does {WRAPPED} show?", [f"Why does {WRAPPED} show?"]),
    ],
)
def test_only_the_typed_part_of_a_message_is_its_prompt(agent, text, typed):
    assert prompts(agent, text) == typed


@pytest.mark.parametrize("agent", USER_RECORDS)
def test_a_prompt_between_injected_blocks_is_not_hidden(agent):
    [prompt] = prompts(agent, f"{NOTIFICATION}\nFix it\n{NOTIFICATION}")
    assert prompt.startswith("Fix it")


@pytest.mark.parametrize("agent", ["codex", "opencode", "wave"])
def test_a_block_that_quotes_its_closing_tag_is_still_context(agent):
    assert prompts(agent, WRAPPED.replace("Found it", "It ends at </teammate-message>, see")) == []


@pytest.mark.parametrize(
    "footer",
    ["Read the output file to retrieve the result: /x", "Full transcript available at: /x"],
)
def test_the_footer_of_a_task_notification_is_not_a_prompt(footer):
    assert prompts("claude-code", f"{NOTIFICATION}\n{footer}") == []


def test_a_teammate_belongs_to_the_nearer_of_two_leads_with_its_name(yard, indexed):
    pairs = []
    for day in (1, 2):
        start = datetime(2026, 3, day, tzinfo=UTC)
        lead = Transcript(yard.home, start=start).prompt("Make a team")
        lead.call("Agent", {"description": f"Task {day}", "prompt": "Look", "name": "scout"})
        lead.result("Spawned", details={"status": "teammate_spawned", "teammate_id": "scout@crew"})
        teammate = Transcript(yard.home, start=start)
        teammate.envelope |= {"teamName": "crew", "agentName": "scout"}
        pairs.append((lead, teammate.prompt(WRAPPED).reply("Done")))
    indexed()

    for day, (lead, teammate) in enumerate(pairs, 1):
        child = stores.session(teammate.id)
        assert (child.parent_id, child.title) == (stores.session(lead.id).id, f"Task {day}")
        assert not child.parent_guessed


@pytest.mark.parametrize("stop_reason", ["refusal", "max_tokens"])
def test_a_subagent_that_is_cut_short_is_not_completed(yard, indexed, stop_reason):
    root = Transcript(yard.home, start=datetime(2026, 3, 1, tzinfo=UTC)).prompt("Go")
    child = root.subagent("Look").reply("I was about to", stop_reason=stop_reason)
    root.hand_back(child, "I was about to").reply("Done")
    indexed()

    assert (stores.session(child.id).status, stores.session(child.id).reason) == (
        "aborted",
        "error",
    )
