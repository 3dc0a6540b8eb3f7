import json
import math

import pytest

from benchmarks.report import Row, table
from benchmarks.store import make_store
from benchmarks.store.other_formats import STORES, make_other_store


def test_the_index_agrees_with_the_generated_stores_manifest(yard):
    manifest = make_store(yard.home, 3)
    totals = manifest["totals"]

    sessions = yard.json("session", "list")

    assert len(sessions) == totals["sessions"] + totals["subagents"]
    for ours, theirs in (
        ("tool_calls", "tool_calls"),
        ("input_tokens", "input_tokens"),
        ("output_tokens", "output_tokens"),
        ("cache_read_tokens", "cache_read_input_tokens"),
        ("cache_write_tokens", "cache_creation_input_tokens"),
    ):
        assert sum(session[ours] for session in sessions) == totals[theirs]


@pytest.mark.parametrize("agent", STORES)
def test_the_index_agrees_with_the_manifest_of_another_agents_store(yard, agent):
    make_other_store(agent, yard.home, 3)
    written = json.loads((yard.home / "manifest.json").read_text())["sessions"]

    sessions = yard.json("session", "list")

    names = ("input_tokens", "cache_read_tokens", "output_tokens")
    assert {each["native_id"]: [each[name] for name in names] for each in sessions} == {
        each["id"]: list(each["totals"].values())[:3] for each in written
    }


def test_the_report_compares_each_figure_with_its_target():
    rows = [
        Row("fast", "Fast", "s", ratio=1 / 5),
        Row("slow", "Slow", "s", ratio=1 / 5),
        Row("lost", "Lost", "ms", ratio=1),
        Row("alone", "Alone", "s", ratio=1),
        Row("idle", "Idle", "%", limit=0.5),
        Row("skipped", "Skipped", "s", ratio=1),
    ]
    baselines = {"fast": 50, "slow": 50, "lost": math.inf}
    figures = {"fast": 10, "slow": 11, "lost": math.inf, "alone": 1, "idle": 0.6}

    lines = table(rows, baselines, figures, ("Theirs", "Ours")).splitlines()[2:]

    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert cells[0] == ["Fast", "50 s", "10 s", "0.200", "ratio ≤ 0.2 (1/5)", "yes"]
    assert [row[-1] for row in cells] == ["yes", "NO", "NO", "", "NO"]
