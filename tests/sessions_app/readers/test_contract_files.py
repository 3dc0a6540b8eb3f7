"""Whatever the agent, how a store's bytes arrive or vanish does not change what is shown."""

import random
import re
import shutil

import pytest

from sessions_app.core import paths
from tests.support import stores

SAMPLES = [*stores.CASES, "samples", *stores.SHARED_STORES]
WITH_LINES = [name for name in SAMPLES if not name.startswith("opencode")]
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def home(name, request, yard):
    yard.copy_home(stores.store_folder(request, name) / "home")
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
        chance = random.Random(f"{name} {seed}")
        shutil.rmtree(yard.own)
        cuts = {path: chance.randrange(len(content)) for path, content in contents.items()}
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
def test_a_store_is_left_as_it_was_and_its_archive_outlives_it_and_the_cache(yard, indexed):
    before = stores.digests(stores.agents_files(yard))
    place = ("held_in", "archived", "evidence")

    indexed()

    assert stores.digests(stores.agents_files(yard)) == before
    shown = stores.snapshot(without=place)
    hits = {word: stores.found_in(word) for word in words_of(shown)}
    assert shown and all(hits.values())

    for path in before:
        path.unlink()
    shutil.rmtree(paths.cache())
    indexed()

    assert stores.snapshot(without=place) == shown
    assert {word: stores.found_in(word) for word in hits} == hits
    assert all(session["archived"] for session in stores.snapshot().values())
