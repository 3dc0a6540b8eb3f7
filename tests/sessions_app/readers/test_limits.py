"""Context windows and allowances come from the store, and side calls are marked."""

import pytest

from sessions_app.core.items import Facts, Quota, Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers import registry
from sessionyard.testing import reading as samples
from tests.sessions_app.readers.codex import rollouts
from tests.sessions_app.readers.qwen_code import records as qwen
from tests.support import stores

NOW = milliseconds(rollouts.TIME)


def items_of(agent, log, key="key"):
    reader = registry.reader(agent)
    state = reader.start(key)
    found = [item for each in log for item in reader.digest(state, each, reader.entries(each))]
    return [*found, *reader.finish(state)]


def last_fact(agent, name, *log):
    values = [getattr(item, name) for item in items_of(agent, log) if isinstance(item, Facts)]
    return next((value for value in reversed(values) if value is not None), None)


def reading(used, minutes=300, limit_id="codex", **reset):
    primary = {"used_percent": used, "window_minutes": minutes, **reset}
    limits = {"limit_id": limit_id, "primary": primary, "secondary": None}
    return rollouts.event("token_count", info=None, rate_limits=limits)


@pytest.mark.parametrize(
    ("agent", "record", "limit"),
    [
        ("codex", rollouts.event("task_started", model_context_window=258400), 258400),
        ("codex", rollouts.event("token_count", info={"model_context_window": 272000}), 272000),
        ("codex", rollouts.token_count((9, 0, 1), (9, 0, 1)), None),
        ("qwen-code", qwen.assistant("a", "Hi") | {"contextWindowSize": 262144}, 262144),
        ("qwen-code", qwen.assistant("a", "Hi"), None),
    ],
)
def test_the_context_limit_is_the_recorded_one(agent, record, limit):
    assert last_fact(agent, "context_limit", record) == limit


@pytest.mark.parametrize(
    "record",
    [
        reading(12, resets_at=NOW // 1000 + 60),
        reading(12, resets_at="2026-06-03T09:01:00Z"),
        reading(12, minutes=299, resets_in_seconds=60),
    ],
)
def test_codexs_last_reading_of_the_plan_is_kept(record):
    log = [reading(5), record, reading(None), reading(90, limit_id="one_model")]

    assert last_fact("codex", "quotas", *log) == [Quota(300, 12, NOW, NOW + 60_000)]


def test_a_reading_that_a_fork_copied_is_left_out():
    fork = rollouts.header(forked_from_id=rollouts.timed_id(1))

    assert not last_fact("codex", "quotas", fork, *rollouts.turn(2, "Old", "Yes", reading(5)))


@pytest.mark.parametrize(
    ("case", "ends_with_sum"), [("claude-advisor-usage", True), ("claude-web-search-fee", False)]
)
def test_claude_codes_side_calls_and_sums_are_outside_the_context(case, ends_with_sum):
    home = stores.store_folder(None, case) / "home"
    [(key, log)] = samples.logs(registry.reader("claude-code"), home)

    calls = [item for item in items_of("claude-code", log, key) if isinstance(item, Usage)]

    assert {call.outside_context for call in calls if "/" in call.key} == {True}
    assert calls[-1].outside_context == ends_with_sum
