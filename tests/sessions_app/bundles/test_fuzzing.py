"""Seeded damage. A bundle is refused with a reason, or is imported whole and can be shown."""

import json
import os
import random
import shutil
from contextlib import suppress

import pytest

from sessions_app.bundles.export.exporter import Export
from sessions_app.bundles.export.packing import write_folders
from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.models import Session, SourceRow
from sessionyard.testing.mutation import mutated
from tests.support.bundles import (
    add,
    empty_home,
    export,
    files,
    problems,
    replay,
    reseal,
    zipped,
)
from tests.support.yard import CHECKOUT

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 100))
SAMPLES = CHECKOUT / "tests/fixtures/samples"


def test_a_damaged_zip_is_refused_or_holds_the_same_files(top, out, yard):
    whole = zipped(yard.folder / "whole.zip", files(out)).read_bytes()
    chance, refused = random.Random(2), 0
    for _ in range(ROUNDS):
        damaged = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            # Most often in the directory at its end.
            place = len(whole) - 1 - chance.randrange(chance.choice((30, 1200, len(whole))))
            damaged[place] = chance.choice((0, 255, chance.randrange(256)))
        (yard.folder / "damaged.zip").write_bytes(damaged)
        try:
            add(yard.folder / "damaged.zip")
        except UserError:
            refused += 1
        else:
            assert files(paths.imports()) == files(out)
    assert refused > ROUNDS / 3


def test_a_forged_replay_is_refused_or_read_whole(shop, yard, indexed):
    top = export(shop, yard.folder / "sound", "full")
    events, chance = replay(top), random.Random(3)
    for other in set(top.parent.iterdir()) - {top}:
        shutil.rmtree(other)
    empty_home(yard)
    for number in range(ROUNDS):
        forged = list(events)
        place = chance.choice((1, chance.randrange(len(events))))
        forged[1] = events[1] | {"session_id": f"forged-{number}"}
        forged[place : place + 1] = mutated([forged[place]], chance)[:1]
        reseal(
            top,
            forged,
            session_id=f"forged-{number}",
            top_session_id=f"forged-{number}",
            children=[],
        )
        with suppress(UserError):
            add(top)
    indexed()

    sessions = list(Session.objects.listed())
    assert {each.id for each in sessions} == {path.name for path in paths.imports().iterdir()}
    assert not SourceRow.objects.exclude(skipped_lines=0, error="").exists()
    for session in sessions:
        write_folders(Export(session).files(), yard.folder / "again")
    assert problems(yard.folder / "again") == []


@pytest.mark.parametrize(
    "sample", ["home/.openagents/sessions/100000-075bcd15", "loose/openagents-runtime"]
)
def test_a_damaged_openagents_bundle_is_refused_or_shown(yard, indexed, sample):
    members, chance = files(SAMPLES / sample), random.Random(4)
    events, sealed = replay(SAMPLES / sample), json.loads(members["RECEIPT.json"])
    added = set()
    for number in range(ROUNDS):
        name = chance.choice(("REPLAY.jsonl", "RECEIPT.json"))
        log = mutated(events, chance) if name == "REPLAY.jsonl" else mutated([sealed], chance)[:1]
        damaged = members | {name: "".join(f"{json.dumps(each)}\n" for each in log).encode()}
        own_id = (sealed["session_id"].encode(), f"damaged-{number}".encode())
        damaged = {name: content.replace(*own_id) for name, content in damaged.items()}
        if number % 2:
            del damaged["RECEIPT.json"]
        with suppress(UserError):
            added.update(add(zipped(yard.folder / "damaged.zip", damaged)).top_ids)
    indexed()

    assert added and added == {session.id for session in Session.objects.all()}
