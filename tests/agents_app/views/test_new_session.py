import sys

import pytest

from agents_app.profiles.registry import profile
from tests.support.claude_store import Transcript
from tests.support.repositories import git

NPM = """\
#!{python}
import pathlib, sys
prefix = pathlib.Path(sys.argv[sys.argv.index("--prefix") + 1])
(prefix / "asked-for").write_text(sys.argv[-1])
program = prefix / "node_modules/.bin/claude-agent-acp"
program.parent.mkdir(parents=True)
program.touch(0o755)
"""


@pytest.fixture
def programs(yard, indexed):
    """PATH holds only the programs that a test puts there."""
    yard.env["PATH"] = str(yard.bin)
    indexed()

    def add(name, script=""):
        (yard.bin / name).write_text(script)
        (yard.bin / name).chmod(0o755)

    return add


def test_recent_directories_that_still_exist_are_offered(yard, repository, indexed, client):
    Transcript(yard.home, repository).prompt("Here")
    Transcript(yard.home, yard.home / "gone").prompt("There")
    indexed()
    page = client.get("/new/").text
    assert f'data-directory="{repository}"' in page
    assert str(yard.home / "gone") not in page


def test_the_form_names_bases_and_uncommitted_work_as_text(repository, indexed, client):
    indexed()
    git(repository, "branch", "<b>release")
    (repository / "<img src=x>.txt").touch()
    fragment = client.get("/new/directory/", {"cwd": repository}).text
    assert "&lt;b&gt;release</option>" in fragment
    assert "will lack" in fragment
    assert "&lt;img src=x&gt;.txt" in fragment


def test_the_form_says_when_a_task_would_run_in_place_or_not_at_all(yard, indexed, client):
    indexed()
    assert "runs in place" in client.get("/new/directory/", {"cwd": "~"}).text
    assert "There is no directory" in client.get("/new/directory/", {"cwd": "~/nowhere"}).text


def test_the_demo_offers_only_its_own_agent(yard, scripted, indexed, client):
    yard.env["SESSIONYARD_DEMO"] = "1"
    indexed()
    form = client.get("/new/").text
    assert 'value="scripted" checked' in form and "not installed" not in form


def test_a_missing_agent_says_what_to_run(programs, client):
    fragment = client.get("/new/agent/", {"agent": "opencode"}).text
    assert "npm install -g opencode-ai" in fragment
    assert "opencode auth login" in fragment


def test_the_pinned_adapter_is_installed_under_the_home_on_confirmation(yard, programs, client):
    programs("claude")
    programs("npm", NPM.format(python=sys.executable))
    claude = profile("claude-code")
    assert "Install the adapter" in client.get("/new/").text
    assert claude.adapter in client.get("/new/adapter/claude-code/").text
    assert not (yard.own / "adapters").exists()

    assert client.post("/new/adapter/claude-code/").status_code == 204

    assert (yard.own / "adapters" / "asked-for").read_text() == claude.adapter
    assert claude.program().startswith(str(yard.own))
    assert "Install the adapter" not in client.get("/new/").text


def test_a_failed_installation_says_why(programs, client):
    assert "npm is not on PATH" in client.post("/new/adapter/codex/").text
    programs("npm", "#!/bin/sh\necho Unsupported engine >&2; exit 1")
    response = client.post("/new/adapter/codex/")
    assert response.status_code == 409
    assert "Unsupported engine" in response.text
