import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from django.conf import settings

from sessions_app.core import paths
from tests.support.claude_store import Transcript
from tests.support.yard import OUTER_ENVIRONMENT, until

DOWNLOAD = """
import django
django.setup()
from sessions_app.search.semantic import model
model.load("Xenova/all-MiniLM-L6-v2")
"""


@pytest.fixture
def model_folder(tmp_path):
    """The product's own download, with the caller's network settings."""
    names = ("HF_", "HTTP", "http", "SSL_", "REQUESTS_CA", "NO_PROXY", "no_proxy")
    network = {name: value for name, value in OUTER_ENVIRONMENT.items() if name.startswith(names)}
    home = tmp_path / "downloads"
    environment = network | {"HOME": str(home), "DJANGO_SETTINGS_MODULE": settings.SETTINGS_MODULE}
    done = subprocess.run(
        [sys.executable, "-c", DOWNLOAD], env=environment, capture_output=True, text=True
    )
    if "UserError: The model Xenova/all-MiniLM-L6-v2 could not be downloaded" in done.stderr:
        pytest.skip(done.stderr.rpartition("UserError: ")[2])
    assert done.returncode == 0, done.stderr
    return next(home.glob(".openagents/sessionyard/models/*"))


def test_sessions_are_found_by_meaning_beside_word_hits(yard, model_folder):
    twice = Transcript(yard.home).prompt("Customers are billed twice when the gateway times out")
    Transcript(yard.home).prompt("Rename the logo file").reply("No duplicate payment is involved")
    Transcript(yard.home).prompt("Translate the handbook into German")
    assert [hit["note"] for hit in yard.json("search", "duplicate payment")] == [None]
    yard.write_config(f'[semantic]\nenabled = true\nmodel = "{model_folder}"')
    server = yard.serve()

    until(lambda: len(server.search("duplicate payment")) == 2)

    assert {(hit["title"][:9], hit["note"]) for hit in server.search("duplicate payment")} == {
        ("Rename th", None),
        ("Customers", "Similar in meaning"),
    }
    assert len(server.search('"duplicate payment"')) == 1
    session_id = server.session(twice.id)["id"]
    server.http.post(f"/sessions/{session_id}/delete/")
    with closing(sqlite3.connect(paths.vectors())) as vectors:
        assert (session_id,) not in vectors.execute("SELECT session FROM vector").fetchall()


def test_a_missing_model_is_named_and_words_are_still_found(yard):
    Transcript(yard.home).prompt("Count the pears")
    yard.write_config('[semantic]\nenabled = true\nmodel = "~/nowhere"')
    server = yard.serve()

    until(lambda: "nowhere needs" in str(server.get("/api/search", q="pears")["problems"]))

    assert len(until(lambda: server.search("pears"))) == 1


def test_turned_off_it_loads_and_writes_nothing(yard):
    Transcript(yard.home).prompt("Count the pears")
    yard.env["PYTHONPROFILEIMPORTTIME"] = "1"

    imported = yard.run_process("search", "pears").stderr

    assert "sessions_app.search" in imported and "numpy" not in imported
    assert not (paths.vectors().exists() or paths.models().exists())
