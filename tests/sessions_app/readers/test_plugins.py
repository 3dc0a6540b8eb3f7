"""The tutorial's package works as written, and a broken plugin harms nothing else."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from sessions_app.readers import registry
from sessions_app.reports.stores import report_stores
from tests.support import stores
from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT

TUTORIAL = (CHECKOUT / "docs/readers.md").read_text()
READER = "sessionyard_quill/reader.py"
REGISTRATION = "sessionyard_quill/__init__.py"


def register(package, points):
    """Write the metadata that installing the package would."""
    metadata = package / "sessionyard_quill-1.0.dist-info"
    metadata.mkdir(exist_ok=True)
    (metadata / "METADATA").write_text("Name: sessionyard-quill\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in points.get(registry.ENTRY_POINTS, {}).items()]
    (metadata / "entry_points.txt").write_text("\n".join([f"[{registry.ENTRY_POINTS}]", *lines]))


def restart():
    """Other modules hold the registry's dict, so it is refilled in place."""
    registry.reader.cache_clear()
    for name in [name for name in sys.modules if name.startswith("sessionyard_quill")]:
        del sys.modules[name]
    readers, problems = registry._registered()
    found, problems[:] = registry._registered.__wrapped__()
    readers.clear()
    readers.update(found)


@pytest.fixture
def package(tmp_path, yard, monkeypatch):
    package = tmp_path / "plugin"
    for name, content in re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", TUTORIAL, re.DOTALL | re.M):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(content)
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    register(package, project["entry-points"])
    yard.copy_home(package / "tests/home")
    yard.env["PYTHONPATH"] = str(package)
    monkeypatch.syspath_prepend(package)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    restart()
    yield package
    register(package, {})
    restart()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def run_its_tests(package, yard, *options):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *options]
    environment = yard.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=package, env=environment, capture_output=True, text=True)


def test_the_tutorials_reader_shows_its_sample(package, yard):
    [session] = json.loads(yard.run_process("session", "list", "--json").stdout)

    shown = ("agent", "title", "project", "status", "tool_calls", "input_tokens")
    expected = ["quill", "Count the pears", "orchard", "completed", 1, 900]
    assert [session[name] for name in shown] == expected
    assert session["cost_usd"] > 0
    assert "Twelve" in yard.run_process("search", "twelve").stdout


@pytest.mark.slow
def test_the_tutorials_tests_pass(package, yard):
    ran = run_its_tests(package, yard)

    assert ran.returncode == 0, ran.stdout


@pytest.mark.slow
def test_the_contract_catches_a_reader_that_remembers(package, yard):
    remembering = "self.n = getattr(self, 'n', 0) + 1; yield Entry(Kind.PROMPT, str(self.n))"
    edit(package / READER, "yield Entry(Kind.PROMPT, record.text)", remembering)

    ran = run_its_tests(package, yard, "-k", "rebuild")

    assert "1 failed" in ran.stdout


@pytest.mark.parametrize(
    ("file", "old", "new", "reported"),
    [
        (REGISTRATION, "QUILL =", "raise SystemExit('no ink')\nQUILL =", "no ink"),
        (REGISTRATION, "QUILL = Registration", "QUILL = dict", "not a Registration"),
        (REGISTRATION, '"~/.quill"),)', '"~/.quill"))', "not iterable"),
        (READER, "from msgspec", "from absent_library", "absent_library"),
        (READER, "version = 1", "", "version"),
        (READER, "match record:", "match 1 / 0:", "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_is_read(
    package, yard, indexed, file, old, new, reported
):
    edit(package / file, old, new)
    restart()
    yard.write_config('[[stores]]\nagent = "quill"\npath = "~/.quill"')
    other = Transcript(yard.home).prompt("Fine")

    indexed()

    assert stores.listed() == [other.id]
    findings = [each for store in report_stores().found for each in store.findings]
    assert reported in str([each.details for each in findings])


def test_a_plugin_cannot_take_a_readers_name_or_an_unsafe_one(package, yard, indexed, client):
    target = "sessionyard_quill:QUILL"
    register(package, {registry.ENTRY_POINTS: {"codex": target, "Two.Words": target}})
    restart()

    indexed()

    assert registry.agent_label("codex") == "Codex"
    printed = yard.run("doctor").stdout
    assert "already named codex" in printed and "joined by hyphens" in printed
    assert "This plugin is broken" in client.get("/sources/").text


@pytest.mark.parametrize("fault", ["broken", "uninstalled"])
def test_sessions_return_from_the_archive_when_their_plugin_does(package, yard, indexed, fault):
    indexed()
    shown = stores.shown("first")
    (yard.home / ".quill/chats/first.jsonl").unlink()
    path = package / (
        READER if fault == "broken" else "sessionyard_quill-1.0.dist-info/entry_points.txt"
    )
    working = path.read_text()

    path.write_text("")
    restart()
    indexed()
    assert (stores.listed(), stores.found_in("pears")) == ([], set())
    assert "quill" in str([each.unreadable for each in report_stores().found])

    path.write_text(working)
    restart()
    indexed()
    assert (stores.shown("first"), stores.found_in("pears")) == (shown, {"first"})
