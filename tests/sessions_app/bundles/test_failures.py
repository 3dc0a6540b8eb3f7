"""An export that cannot be whole fails, and a bundle cannot take all memory."""

import random
import resource

import pytest

from sessions_app.bundle_format.layout import count_values
from sessions_app.bundles.lazy_export import save_bundle
from sessions_app.core import paths
from sessions_app.core.errors import Conflict
from tests.support.bundles import START, export, files, zipped
from tests.support.claude_store import Transcript

HEADER = b'{"event":"ReplayHeader","replay_version":1}\n'


def limit(name, size):
    return lambda: resource.setrlimit(name, (size, size))


def lose_the_transcript(session):
    session.path.unlink()
    for archive in (paths.data_directory() / "archive").rglob("*.zst"):
        archive.write_bytes(bytes(archive.stat().st_size))


def test_an_export_of_a_damaged_archive_fails_and_leaves_the_earlier_one(shop, top, out):
    save_bundle(top.name)
    before = files(out), files(paths.bundles())
    lose_the_transcript(shop)

    with pytest.raises(Conflict, match="cannot be read"):
        export(shop, out)
    with pytest.raises(Conflict, match="cannot be read"):
        save_bundle(top.name)

    assert (files(out), files(paths.bundles())) == before


@pytest.mark.parametrize("name", ["bundle.zip", "transcript.md", "transcript.html"])
def test_a_download_of_a_damaged_archive_is_an_error(shop, client, name):
    lose_the_transcript(shop)

    answer = client.get(f"/api/sessions/{shop.id}/{name}")

    assert answer.status_code == 409 and "cannot be read" in answer.json()["error"]


def test_a_download_on_a_full_disk_says_so(yard):
    session = Transcript(yard.home, start=START).prompt("Print")
    line = random.Random(1).randbytes(40).hex()
    session.bash("print", f"{line}\n" * 40_000)
    yard.run("index")
    server = yard.serve(preexec_fn=limit(resource.RLIMIT_FSIZE, 2**21))

    answer = server.http.get(f"/api/sessions/{session.id}/bundle.zip?privacy=full")

    assert answer.status_code == 507 and "File too large" in answer.json()["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "opening", "unit"),
    [
        ("REPLAY.jsonl", HEADER, b"{},"),
        ("RECEIPT.json", b"", b"[],"),
    ],
    ids=["objects", "lists in a receipt"],
)
def test_a_line_of_millions_of_values_is_refused_in_little_memory(yard, name, opening, unit):
    content = opening + b'{"a":[' + unit * (60_000_000 // len(unit)) + b"1]}\n"
    members = {"s/REPLAY.jsonl": HEADER + b'{"event":"SessionStart","session_id":"s"}\n'}
    bundle = zipped(yard.folder / "small.zip", members | {f"s/{name}": content})

    done = yard.run_process(
        "verify", bundle, check=False, preexec_fn=limit(resource.RLIMIT_DATA, 2**29)
    )

    assert done.returncode == 1 and "JSON values" in done.stdout


def test_commas_in_a_string_are_not_values():
    assert count_values(b'{"a":"' + b'{},\\"' * 100 + b'","b":[1]}', limit=10) == 3
