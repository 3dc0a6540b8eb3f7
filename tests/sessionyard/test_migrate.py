import shutil
from itertools import count
from pathlib import Path

import pytest

from sessions_app.readers.openagents import migration
from tests.support import stores
from tests.support.claude_store import Transcript
from tests.support.killing import was_killed

BUNDLE = ".autopilot/sessions/sess_7f3a91"


@pytest.fixture
def project(yard):
    return shutil.copytree(stores.FIXTURES / "samples/projects/legacy-app", yard.folder / "app")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def copy_in(yard):
    return yard.home / ".openagents/sessions/sess_7f3a91"


def test_the_copy_and_its_original_are_one_session(yard, project):
    before = contents(project)
    [original] = yard.json("session", "list", cwd=project)
    assert "Copied" in yard.run("migrate", cwd=project).stdout
    assert "Already there" in yard.run("migrate", cwd=project).stdout
    assert contents(copy_in(yard)) == contents(project / BUNDLE)
    assert contents(project) == before
    assert yard.json("session", "list") == [original]


def test_the_copy_outlives_its_project_and_remembers_it(yard, project):
    yard.run("migrate", project / ".autopilot/sessions")
    shutil.rmtree(project)
    [session] = yard.json("session", "list")
    assert (session["cwd"], session["archived"]) == (str(project), False)


def test_projects_that_sessions_ran_in_are_migrated_from_anywhere(yard, project):
    Transcript(yard.home, project).prompt("Hello")
    yard.run("migrate")
    assert contents(copy_in(yard)) == contents(project / BUNDLE)


def test_a_session_that_has_grown_is_copied_again(yard, project):
    replay = project / BUNDLE / "REPLAY.jsonl"
    whole = replay.read_bytes()
    replay.write_bytes(whole[:500])
    yard.run("migrate", project)
    replay.write_bytes(whole)
    assert "Updated" in yard.run("migrate", project).stdout
    assert contents(copy_in(yard)) == contents(project / BUNDLE)


@pytest.mark.parametrize("has_grown", [False, True])
def test_a_killed_migration_leaves_no_part_of_a_file_and_is_finished_later(
    yard, project, has_grown
):
    original = project / BUNDLE
    whole, earlier = contents(original), {}
    if has_grown:
        earlier = {Path("REPLAY.jsonl"): whole[Path("REPLAY.jsonl")][:500]}
    yard.run("migrate", project)
    imports = "from pathlib import Path; from sessions_app.readers.openagents import migration"
    work = f"migration.migrate(Path({str(original)!r}))"
    for point in count(1):
        shutil.rmtree(copy_in(yard))
        for name, content in earlier.items():
            copy_in(yard).mkdir()
            (copy_in(yard) / name).write_bytes(content)
        if not was_killed(yard, imports, work, point):
            break
        left = contents(copy_in(yard))
        if left not in (earlier, whole):
            assert has_grown and left.items() < whole.items()

        migration.migrate(original)
        assert contents(copy_in(yard)) == contents(original) == whole
        assert not (yard.own / "migrating").exists()
    assert point > 2 * len(whole)


def test_another_session_with_the_same_id_is_never_replaced(yard, project):
    other = shutil.copytree(project, yard.folder / "other")
    replay = other / BUNDLE / "REPLAY.jsonl"
    replay.write_text(replay.read_text().replace("2026-01-13", "2026-01-14"))
    done = yard.run("migrate", project, other, check=False)
    assert done.returncode == 1 and "a different session with this id" in done.stderr
    assert contents(copy_in(yard)) == contents(project / BUNDLE)
    assert len(yard.json("session", "list", cwd=other)) == 2


def test_a_missing_folder_is_refused_and_an_empty_one_is_not(yard):
    done = yard.run("migrate", "nowhere", check=False)
    assert done.returncode == 1 and "nowhere is not a folder" in done.stderr
    assert "Nothing to migrate" in yard.run("migrate", yard.bin).stdout
