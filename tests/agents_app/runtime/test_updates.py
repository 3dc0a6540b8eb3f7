"""Token usage, which agents report in different ways."""

import pytest

from agents_app.runtime.updates import usage_of


@pytest.mark.parametrize(
    ("reported", "output"),
    [
        ({"inputTokens": 800, "totalTokens": 1050}, 50),
        ({"inputTokens": 1000, "totalTokens": 1050}, 50),
        ({"inputTokens": 800, "thoughtTokens": 30, "totalTokens": 1050}, 50),
        ({"inputTokens": 800, "thoughtTokens": 300, "totalTokens": 1350}, 350),
        ({"inputTokens": 1000, "thoughtTokens": 300, "totalTokens": 1350}, 350),
        ({"inputTokens": 800}, 50),
    ],
)
def test_cached_and_thought_tokens_count_once_however_an_agent_reports_them(reported, output):
    usage = usage_of({"usage": reported | {"cachedReadTokens": 200, "outputTokens": 50}})

    assert (usage.input, usage.cache_read, usage.output) == (800, 200, output)
