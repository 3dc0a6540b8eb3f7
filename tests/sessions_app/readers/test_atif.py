"""Importing ATIF trajectories."""

import json
import random
import shutil
from codecs import BOM_UTF8

import pytest

from sessions_app.core import paths
from sessions_app.models import Session
from sessionyard.testing.mutation import mutated
from tests.support import stores

SAMPLE = stores.FIXTURES / "samples/loose/atif-trajectory.json"
ROOT, CHILD = "3f6c1d9e-52ab-4e07-8c41-9b20a1b2c3d4", "8d21e4f7-0c6b-4a59-b3e2-71f05e6f7a8b"


@pytest.fixture
def document():
    return json.loads(SAMPLE.read_text())


@pytest.fixture
def run_import(yard):
    def run(document, check=True):
        path = yard.home / "trajectory.json"
        path.write_bytes(BOM_UTF8 + json.dumps(document, indent=1).replace("\n", "\r\n").encode())
        return yard.run("session", "import", path, check=check)

    return run


def test_a_trajectory_is_shown_with_its_subagent_and_can_be_exported(yard, document, run_import):
    assert "Imported 2 sessions" in run_import(document).stdout

    shutil.rmtree(paths.cache())
    root, child = (yard.json("session", "show", each) for each in (ROOT, CHILD))
    assert (root["agent"], root["held_in"], root["children"]) == (
        "wave-agent",
        "import",
        [child["id"]],
    )
    assert (root["title"], root["status"]) == ("Why is the cart total a cent off?", "completed")
    assert [each["kind"] for each in root["messages"]] == [
        "prompt",
        "reply",
        "call",
        "result",
        "reply",
    ]
    assert (root["input_tokens"], root["output_tokens"]) == (2600, 150)
    assert root["cost_usd"] == pytest.approx((2600 * 3 + 150 * 15) / 1e6)
    assert [hit["session_id"] for hit in yard.json("search", "cent")] == [root["id"]]
    yard.run("session", "export", ROOT, "--output", yard.home / "out.zip")
    yard.run("verify", yard.home / "out.zip")


def test_a_grown_trajectory_replaces_its_import_and_a_shorter_one_does_not(document, run_import):
    run_import(document)
    assert "Already imported" in run_import(document).stdout
    grown = document | {"steps": [*document["steps"], {"source": "user", "message": "Thanks"}]}

    assert "Replaced the earlier import of 1 session" in run_import(grown).stdout
    assert "delete that session first" in run_import(document, check=False).stderr
    assert stores.shown(ROOT)[-1] == "prompt: Thanks"


def test_totals_count_where_steps_have_none_and_other_files_are_only_named(document, run_import):
    picture = {"type": "image", "source": {"media_type": "image/png", "path": "shot.png"}}
    document["steps"] = [{"source": "user", "message": [{"type": "text", "text": "See"}, picture]}]
    document["final_metrics"] |= {"total_cached_tokens": 600, "total_cost_usd": 0.5}

    printed = run_import(document | {"continued_trajectory_ref": "next.json"}).stderr

    assert "next.json is referred to" in printed
    assert stores.shown(ROOT) == ["prompt: See\n[image: shot.png]"]
    assert (stores.tokens(ROOT), stores.session(ROOT).cost_usd) == ((2000, 600, 150), 0.5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"schema_version": "ATIF-v2.0"}, "ATIF-v2.0"),
        ({"agent": None}, "`agent`"),
        ({"steps": []}, "no steps"),
        ({"steps": [{"source": "robot"}]}, "step 1"),
        ({"subagent_trajectories": [{}]}, "schema_version"),
    ],
)
def test_a_bad_trajectory_is_refused_whole(document, run_import, change, cause):
    refused = run_import(document | change, check=False)

    assert refused.returncode and cause in refused.stderr
    assert not list(paths.imports().glob("*"))


def test_a_trajectory_never_verifies_as_a_bundle(yard):
    assert yard.run("verify", SAMPLE, check=False).returncode == 1


def test_a_mutated_trajectory_is_imported_or_refused(document, run_import):
    for seed in range(25):
        ran = run_import(mutated([document], random.Random(seed))[0], check=False)

        assert ran.returncode == 0 or "Nothing was imported" in ran.stderr, seed
    assert stores.listed() and not stores.errors() and not stores.skipped_lines()


def test_an_exported_trajectory_keeps_its_ids_and_conversation(yard):
    yard.copy_home(stores.FIXTURES / "cases/pi/home")
    [before] = [each for each in yard.json("session", "list") if each["title"] == "Pear list"]
    texts = stores.shown(before["native_id"])
    yard.run("session", "export", before["id"], "--output", yard.home / "out", "--privacy", "full")
    alone = shutil.copy(yard.home / "out" / before["id"] / "trajectory.json", yard.home)
    assert "is here already" in yard.run("session", "import", alone).stderr
    for folder in (yard.home / ".pi", yard.own):
        shutil.rmtree(folder)

    yard.run("session", "import", alone)

    [after] = yard.json("session", "list")
    same = ("id", "agent", "title", "tool_calls", "input_tokens", "output_tokens", "cost_usd")
    assert [after[name] for name in same] == [before[name] for name in same]
    assert stores.shown(Session.objects.get().native_id) == [text.strip("[]") for text in texts]


def test_the_page_imports_a_trajectory_and_deleting_removes_its_copy(yard):
    server = yard.serve()

    page = server.http.post("/import/", files={"bundle": ("run.json", SAMPLE.read_bytes())})

    shown = server.http.get(page.headers["location"])
    assert "Rounding once fixes it" in shown.text
    assert "None recorded" in server.http.get(server.session(CHILD)["url"]).text
    server.http.post(f"{page.headers['location']}delete/")
    assert (server.sessions(), list(paths.imports().glob("*"))) == ([], [])
