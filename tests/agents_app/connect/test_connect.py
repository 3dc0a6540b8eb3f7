import json
import sys
import tomllib

import pyjson5
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.connect import jsonc
from agents_app.connect.plans import chosen_profiles, fingerprint, plan_connect

AGENTS = ("claude-code", "opencode", "codex", "qwen-code", "gemini-cli")
OWN_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}
JSON_FORMS = {
    "plain": json.dumps({"theme": "dark", "hooks": {"SessionStart": [OWN_HOOK]}}, indent=4),
    "one line": json.dumps({"hooks": {"SessionStart": [OWN_HOOK]}, "mcpServers": {}}),
    "empty object": "{}\n",
    "comments": '// mine\n{\n  "url": "http://a/*b*/", // why\n  /* "x": {}, */\n}\n',
    "comment last": '{\n\t"a": [1, {"b": "}"}] // end\n}',
    "only a comment": "{\n  // nothing yet\n}\n",
    "BOM and CRLF": '\ufeff{\r\n  "hooks": {\r\n    "Stop": []\r\n  }\r\n}\r\n',
}
TOML_FORMS = {
    "comments": '# mine\nmodel = "o3"  # why\n\n[mcp_servers.docs]\ncommand = "docs"\n\n[tui]\n',
    "no last newline": 'model = "o3"',
    "BOM and CRLF": '\ufeffmodel = "o3"\r\n',
}


def files(home):
    found = (each for each in home.rglob("*") if each.is_file() and ".openagents" not in each.parts)
    return {each: each.read_bytes() for each in found}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("text", JSON_FORMS.values(), ids=JSON_FORMS)
def test_json_settings_keep_all_else_and_are_restored_exactly(yard, text):
    path = save(yard.home / ".gemini/settings.json", text)
    before = pyjson5.decode(text.lstrip("\ufeff"))

    yard.run("connect", "gemini-cli", "--yes")

    after = pyjson5.decode(path.read_text("utf-8-sig"))
    assert after["mcpServers"]["sessionyard"]["command"] == sys.executable
    assert after["hooks"]["SessionStart"][:-1] == before.get("hooks", {}).get("SessionStart", [])
    connected = path.read_bytes()
    assert "already connected" in yard.run("connect", "gemini", "--yes").stdout
    assert path.read_bytes() == connected
    yard.run("disconnect")
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize("text", TOML_FORMS.values(), ids=TOML_FORMS)
def test_toml_settings_keep_all_else_and_are_restored_exactly(yard, text):
    path = save(yard.home / ".codex/config.toml", text)

    yard.run("connect", "codex", "--yes")

    assert path.read_bytes().startswith(text.encode())
    assert tomllib.loads(path.read_text("utf-8-sig"))["mcp_servers"]["sessionyard"]["args"]
    yard.run("disconnect", "codex")
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize("text", ['mcp_servers = { docs = { command = "docs" } }\n', "# mine\n"])
def test_disconnect_keeps_what_was_added_to_toml_since(yard, text):
    path = save(yard.home / ".codex/config.toml", text)
    yard.run("connect", "codex", "--yes")
    path.write_text(path.read_text() + '\n[projects."/work"]\ntrust_level = "trusted"\n')

    yard.run("disconnect")

    assert tomllib.loads(path.read_text()) == tomllib.loads(text) | {
        "projects": {"/work": {"trust_level": "trusted"}}
    }


def test_files_that_connect_created_go_again_and_doctor_follows(yard):
    yard.run("connect", *AGENTS, "--yes")
    assert len(files(yard.home)) == 7
    assert yard.run("doctor").stdout.count(": connected") == 5

    settings_file = yard.home / ".claude/settings.json"
    settings_file.write_text(settings_file.read_text().replace(sys.executable, "/moved/python"))
    assert "Claude Code: ! connected only in part" in yard.run("doctor").stdout
    yard.run("connect", "--yes")
    assert "/moved/" not in settings_file.read_text()

    yard.run("disconnect")
    assert files(yard.home) == {}


def test_a_link_stays_a_link_and_its_target_keeps_its_mode(yard):
    target = save(yard.home / "dotfiles/qwen.json", "{}")
    target.chmod(0o640)
    link = yard.home / ".qwen/settings.json"
    link.parent.mkdir()
    link.symlink_to(target)

    yard.run("connect", "qwen-code", "--yes")

    assert link.is_symlink() and "hooks" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("arguments", [["--dry-run"], []])
def test_nothing_changes_without_consent(yard, arguments):
    done = yard.run_process("connect", "claude-code", *arguments, check=False)

    assert "Add hooks.PermissionRequest" in done.stdout
    assert (done.returncode, files(yard.home)) == (0 if arguments else 1, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": ', "not valid JSON"),
        ('{"hooks": []}', "hooks is not an object"),
        ("{a: 'b'}", "cannot be edited safely"),
    ],
)
def test_an_unusable_file_is_named_and_left_and_the_others_are_connected(yard, text, cause):
    path = save(yard.home / ".qwen/settings.json", text)

    done = yard.run("connect", "qwen-code", "codex", "--yes", check=False)

    assert done.returncode == 1 and cause in done.stderr and str(path) in done.stderr
    assert path.read_text() == text and (yard.home / ".codex/config.toml").exists()


def test_the_button_applies_only_what_its_dialog_showed(yard, indexed, client):
    path = save(yard.home / ".qwen/settings.json", "{}")
    indexed()
    assert "Connect terminals" in client.get("/sources/").text
    shown = fingerprint(list(map(plan_connect, chosen_profiles())))
    assert shown in client.get("/connect/").text

    assert client.post("/connect/", {"shown": "stale"}).status_code == 409
    assert path.read_text() == "{}"
    assert client.post("/connect/", {"shown": shown}).status_code == 204
    assert "PermissionRequest" in path.read_text()


VALUES = st.recursive(
    st.none() | st.integers() | st.text('"\\/*{}[],: a', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/,", max_size=2), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, database=None)
@given(st.dictionaries(st.text("ab", max_size=2), VALUES), st.sampled_from([None, 1, 4]), VALUES)
def test_adding_a_member_and_removing_any_gives_the_right_values(values, indent, new):
    text = json.dumps(values, indent=indent)

    added = jsonc.add(text, [], "new", new)

    assert json.loads(added) == values | {"new": new}
    assert jsonc.remove(added, ["new"]) == text
    for key in values:
        rest = {name: value for name, value in values.items() if name != key}
        assert json.loads(jsonc.remove(added, [key])) == rest | {"new": new}
