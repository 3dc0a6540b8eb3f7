"""What Roo Code does differently from Cline."""

import json

import pytest

from sessions_app.core.entries import Kind
from tests.support import stores

OCTOBER_2025, JUNE_2026 = 1759300000000, 1780477200000


def test_results_and_the_model_come_from_the_api_history(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/roo-code/home")

    indexed()

    _, command, _ = stores.entries("parent-task", Kind.RESULT)
    assert (command.text, command.exit_code) == ("no sugar left", 2)
    assert stores.session("parent-task").model == "orchard-1"
    assert stores.edits("parent-task") == [("pears.txt", "edit", 1, 1)]
    assert stores.edits("child-task") == [("list.txt", "create", 1, 0)]
    assert stores.session("child-task").parent_call is not None


@pytest.mark.parametrize(
    ("time", "protocol", "uncached"),
    [
        (OCTOBER_2025, "anthropic", 500),
        (OCTOBER_2025, "openai", 100),
        (JUNE_2026, "anthropic", 100),
    ],
)
def test_cached_tokens_are_taken_out_where_the_input_has_them(
    yard, indexed, time, protocol, uncached
):
    request = {"apiProtocol": protocol, "tokensIn": 500, "cacheReads": 400, "tokensOut": 7}
    stores.write_json(
        yard.home / ".vscode-mock/global-storage/tasks/t1/ui_messages.json",
        [
            {"ts": time, "say": "text", "text": "Hello"},
            {"ts": time, "say": "api_req_started", "text": json.dumps(request)},
        ],
    )

    indexed()

    assert stores.tokens("t1") == (uncached, 400, 7)
