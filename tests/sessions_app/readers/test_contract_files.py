"""Whatever the agent, how a store's bytes arrive or vanish does not change what is shown."""

import random
import re
import shutil

import pytest

from sessions_app.core import paths
from tests.support import stores

WITH_LINES = ["combined", "samples", *stores.SLOW_SHARED_STORES]
SAMPLES = [*WITH_LINES, *stores.DATABASE_CASES]
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def home(name, request, yard):
    stores.copy_samples(request, yard, name)
    return yard.home


def transcripts(yard, *suffixes):
    return [path for path in stores.agents_files(yard) if path.suffix in suffixes]


def words_of(shown):
    """The longest word of each session, to search for."""
    texts = (" ".join(each["text"] for each in session["messages"]) for session in shown.values())
    return {max(re.findall(r"\b[a-z]{1,20}\b", text), key=len, default="") for text in texts} - {""}


@pytest.mark.parametrize("name", WITH_LINES)
@pytest.mark.usefixtures("home")
def test_indexing_in_parts_cut_at_any_byte_equals_indexing_whole(name, yard, indexed):
    indexed()
    whole, skipped = stores.snapshot(), stores.skipped_lines()
    hits = {word: stores.found_in(word) for word in words_of(whole)}
    contents = {path: path.read_bytes() for path in transcripts(yard, ".jsonl")}
    assert whole and contents

    for seed in range(2):
        rng = random.Random(f"{name} {seed}")
        shutil.rmtree(yard.own)
        cuts = {path: rng.randrange(len(content)) for path, content in contents.items()}
        for path, cut in cuts.items():
            path.write_bytes(contents[path][:cut])
        indexed()
        for path, cut in cuts.items():
            with path.open("ab") as file:
                file.write(contents[path][cut:])
        indexed()

        assert stores.snapshot() == whole, cuts
        assert stores.skipped_lines() == skipped, cuts
        assert {word: stores.found_in(word) for word in hits} == hits, cuts


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.usefixtures("home")
def test_a_bom_crlf_and_blank_lines_read_like_a_clean_file(yard, indexed):
    indexed()
    clean, skipped = stores.snapshot(), stores.skipped_lines()

    shutil.rmtree(yard.own)
    for path in transcripts(yard, ".jsonl", ".json"):
        path.write_bytes(BOM + path.read_bytes().replace(b"\n", b"\r\n\r\n \r\n"))
    indexed()

    assert stores.snapshot() == clean
    assert stores.skipped_lines() == skipped


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.usefixtures("home")
def test_indexing_does_not_modify_the_store(yard, indexed):
    before = stores.digests(stores.agents_files(yard))

    indexed()

    assert stores.digests(stores.agents_files(yard)) == before


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.usefixtures("home")
def test_the_archive_outlives_the_store_and_the_cache(yard, indexed):
    location_fields = ("held_in", "archived", "evidence")

    indexed()

    shown = stores.snapshot(without=location_fields)
    hits = {word: stores.found_in(word) for word in words_of(shown)}
    assert shown and all(hits.values())

    for path in stores.agents_files(yard):
        path.unlink()
    shutil.rmtree(paths.cache())
    indexed()

    assert stores.snapshot(without=location_fields) == shown
    assert {word: stores.found_in(word) for word in hits} == hits
    assert all(session["archived"] for session in stores.snapshot().values())
