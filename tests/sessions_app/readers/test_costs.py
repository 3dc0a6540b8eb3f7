"""Each reader records the provider, service tier and fees that decide a call's price."""

import pytest

from tests.sessions_app.readers.codex import rollouts
from tests.sessions_app.readers.gemini_cli import chats
from tests.support import stores
from tests.support.claude_store import Transcript

SPENT = rollouts.token_count((100_000, 0, 0), (100_000, 0, 0))


def codex_cost(yard, indexed, *records, **header):
    context = rollouts.record("turn_context", model="gpt-5.5")
    turn = rollouts.turn(11, "Go", "Done", *records, SPENT)
    rollouts.write(yard, rollouts.header(**header), context, *turn)
    indexed()
    return stores.session(rollouts.THREAD).cost_usd


def test_codex_pays_the_priority_rate_and_its_searches(yard, indexed):
    priority = rollouts.event(
        "thread_settings_applied", thread_settings={"service_tier": "priority"}
    )
    search = rollouts.item("web_search_call", action={"type": "search", "query": "tides"})
    opened = rollouts.item("web_search_call", action={"type": "open_page"})

    assert codex_cost(yard, indexed, priority, search, opened) == pytest.approx(1.25 + 0.01)


def test_codex_on_a_local_provider_is_free(yard, indexed):
    assert codex_cost(yard, indexed, model_provider="ollama") == 0


def test_gemini_pays_for_a_search(yard, indexed):
    search = chats.tool_call("google_web_search", {"query": "tides"}, "High at noon")
    reply = chats.model("m2", "", toolCalls=[search])
    reply |= {"model": "gemini-2.5-pro", "tokens": {"input": 1000}}
    chats.write_log(yard, chats.header(), chats.user("m1", "Go"), reply)
    indexed()

    assert stores.session(chats.CHAT).cost_usd == pytest.approx(0.00125 + 0.035)


def test_the_service_tier_still_applies_after_repricing(yard, indexed):
    nothing = dict.fromkeys(("cache_read_input_tokens", "cache_creation_input_tokens"), 0)
    session = Transcript(yard.home, model="claude-opus-4-8").prompt("Go")
    session.reply("Done", speed="fast", input_tokens=100_000, output_tokens=0, **nothing)
    indexed()
    yard.write_config("[prices.other]\ninput = 1\noutput = 1\n")
    indexed()

    assert stores.session(session.id).cost_usd == 1
