import json
from datetime import datetime

import pytest

from tests.support.ralph import iteration, worked, write_list


@pytest.fixture
def project(yard):
    (yard.folder / "shop").mkdir()
    return yard.folder / "shop"


def test_each_entry_has_its_export_or_the_reason_why_not(yard, project):
    named, unnamed = worked(yard, project), worked(yard, project, started=5)
    listed = [
        iteration(1, named.id, projectMode=False),
        iteration(2, ended=6, printMode=True),
        iteration(3, "no-such-session"),
        iteration(4, named.id, agent="cursor"),
        {name: value for name, value in iteration(5, named.id).items() if name != "agent"},
    ]
    path = write_list(project, *listed)
    before = path.read_bytes(), path.stat().st_mtime_ns
    done = yard.run("inspect", cwd=project)

    written = json.loads((project / "inspect.json").read_text())
    assert list(written) == ["version", "generatedAt", "entries"]
    assert written["version"] == "1.0.0" and datetime.fromisoformat(written["generatedAt"]).tzinfo
    first, guessed, *failed = written["entries"]
    assert first == {
        "sessionId": named.id,
        "iteration": 1,
        "startedAt": listed[0]["startedAt"],
        "agent": "claude-code",
        "projectMode": False,
        "export": [json.loads(line) for line in named.path.read_text().splitlines()],
    }
    assert (guessed["sessionId"], guessed["guessed"]) == ("unknown-2", True)
    assert guessed["export"][0]["sessionId"] == unnamed.id and "projectMode" not in guessed
    errors = ["Session not found", "Agent cursor not available", "Agent opencode not available"]
    assert [(entry["export"], entry["error"]) for entry in failed] == [(None, e) for e in errors]
    assert all(error in done.stderr for error in errors)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


def test_a_mixed_list_over_real_stores_exports_both_agents(yard, project, shared):
    yard.copy_home(shared / "stores/recorded/home")
    opencode, claude = "ses_d51f71528ffeZ54i8ysbDOvM9A", "7aa7c4c2-2eb6-4696-a24e-c50b95b834a9"
    write_list(project, iteration(1, opencode, agent="opencode"), iteration(2, claude))
    first, second = json.loads(yard.run("inspect", "--output", "-", cwd=project).stdout)["entries"]
    assert list(first["export"]) == ["info", "messages"]
    assert first["export"]["info"]["id"] == opencode and first["export"]["messages"][0]["parts"]
    assert {record.get("sessionId") for record in second["export"]} - {None} == {claude}
    assert not (project / "inspect.json").exists()


def test_a_session_is_exported_after_its_agent_deleted_it(yard, project):
    session = worked(yard, project)
    write_list(project, iteration(1, session.id))
    yard.run("index")
    session.path.unlink()
    (project / "src").mkdir()
    yard.run("inspect", "--output", "out/all.json", cwd=project / "src")
    assert len(json.loads((project / "src/out/all.json").read_text())["entries"][0]["export"]) == 4


def test_a_list_named_in_the_config_is_used(yard, project):
    write_list(yard.home, iteration(1), name="loops/sessions.json")
    worked(yard, project)
    yard.write_config('[ralph]\nlists = ["~/loops/sessions.json"]')
    yard.run("inspect", cwd=project)
    assert json.loads((project / "inspect.json").read_text())["entries"][0]["guessed"]


def test_outside_a_ralph_project_it_says_what_it_looked_for(yard, project):
    done = yard.run("inspect", cwd=project, check=False)
    assert done.returncode == 1 and ".ralphctl/ralph-sessions.json" in done.stderr


def test_a_damaged_list_leaves_the_last_export_alone(yard, project):
    write_list(project).write_text('{"sessions": [')
    (project / "inspect.json").write_text("earlier")
    done = yard.run("inspect", cwd=project, check=False)
    assert done.returncode == 1 and "ralph-sessions.json is damaged" in done.stderr
    assert (project / "inspect.json").read_text() == "earlier"


def test_the_list_itself_is_refused_as_the_output(yard, project):
    path = write_list(project, iteration(1))
    done = yard.run("inspect", "--output", path, cwd=project, check=False)
    assert done.returncode == 1 and "the Ralph list itself" in done.stderr
    assert json.loads(path.read_text()) == {"sessions": [iteration(1)]}


def test_a_link_in_place_of_the_output_is_not_written_through(yard, project):
    write_list(project, iteration(1))
    (yard.home / "notes.txt").write_text("mine")
    (project / "inspect.json").symlink_to(yard.home / "notes.txt")
    assert "not a plain file" in yard.run("inspect", cwd=project, check=False).stderr
    assert (yard.home / "notes.txt").read_text() == "mine"
