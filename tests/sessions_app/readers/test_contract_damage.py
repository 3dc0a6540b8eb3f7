"""A malformed record is counted, and does not stop the rest from being read."""

import json
import random

import pytest

from sessions_app.core import records
from sessions_app.readers import registry
from sessions_app.readers.base import CONTEXT
from sessionyard.testing import mutation, reading
from sessionyard.testing.contract import assert_survives
from tests.support import stores
from tests.support.specimens import SPECIMENS

ROUNDS = 150
REGRESSIONS = [{"document": 1}, {CONTEXT: {"subagent": True, "copied": -(2**70)}}]


@pytest.mark.parametrize("agent", SPECIMENS)
def test_every_mutated_record_is_read_or_counted_as_damaged(agent, request, yard):
    reader, specimen = registry.reader(agent), SPECIMENS[agent]
    specimen.say(yard.home / specimen.folder, "Graft the quince")
    homes = [stores.store_folder(request, name) / "home" for name in (*stores.CASES, "samples")]
    logs = [log for home in (yard.home, *homes) for log in reading.logs(reader, home)]

    for seed in range(ROUNDS):
        rng = random.Random(seed)
        key, log = rng.choice(logs)
        assert_survives(reader, key, mutation.mutated(log, rng), rng)


@pytest.mark.parametrize("agent", registry.AGENTS)
def test_fuzzer_regressions(agent):
    for record in REGRESSIONS:
        assert_survives(registry.reader(agent), "key", [record], random.Random(0))


@pytest.mark.parametrize("name", ["fixtures", *stores.SLOW_SHARED_STORES])
def test_stores_full_of_mutated_records_are_indexed_and_shown(name, request, yard, indexed):
    for sample in (*stores.CASES, "samples") if name == "fixtures" else [name]:
        yard.copy_home(stores.store_folder(request, sample) / "home")
    rng = random.Random(name)
    for path in stores.agents_files(yard):
        content = path.read_bytes()
        lines = content.split(b"\n") if path.suffix == ".jsonl" else [content]
        log = list(filter(None, map(records.decode, lines)))
        if log and path.suffix in (".json", ".jsonl"):
            log = mutation.mutated(log, rng)[: None if path.suffix == ".jsonl" else 1]
            path.write_text("".join(json.dumps(record) + "\n" for record in log))

    indexed()

    assert len(stores.snapshot()) > 20
    assert [error for _, error in stores.errors() if "reader failed" in error] == []
