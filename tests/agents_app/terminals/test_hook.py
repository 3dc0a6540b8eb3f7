"""The hook's command, as an agent runs it."""

import json
import subprocess
import sys

import pytest

from agents_app.profiles.registry import profile
from agents_app.terminals import hook
from agents_app.terminals.hook_settings import hook_entries
from sessions_app.core import paths, unix_sockets

ASKED = {"session_id": "s", "hook_event_name": "PermissionRequest", "tool_name": "Bash"}


@pytest.fixture
def command(yard):
    yard.run("connect", "claude-code", "--yes")
    return hook_entries(profile("claude-code"))["PermissionRequest"]["hooks"][0]["command"]


def outcome(command, given=None):
    done = subprocess.run(
        command, shell=True, input=given or json.dumps(ASKED), capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


def test_with_the_server_down_the_event_is_kept_in_a_private_file(command):
    assert outcome(command) == (0, "", "")

    [kept] = (paths.terminals() / hook.EVENTS).iterdir()
    assert json.loads(kept.read_text())["event"] == ASKED
    assert kept.stat().st_mode & 0o077 == 0


def test_a_server_that_never_answers_is_not_waited_for(command):
    with unix_sockets.bind(paths.terminals() / hook.SOCKET) as listener:
        listener.listen()
        assert outcome(command) == (0, "", "")


def test_bad_input_or_an_uninstalled_program_is_silent(command):
    assert outcome(command, "not json") == (0, "", "")
    assert outcome(command.replace(hook.__file__, "/uninstalled/hook.py")) == (0, "", "")


def test_it_imports_only_the_standard_library(command):
    traced = command.replace("-I -S", "-I -S -X importtime")
    imported = {line.split("|")[-1].strip() for line in outcome(traced)[2].splitlines()[1:]}

    assert "json" in imported
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names
