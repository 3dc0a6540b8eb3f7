import asyncio
import json
from pathlib import Path

import pytest

from agents_app.config import AgentConfig, AgentsSection
from agents_app.permissions import codex_relay, opencode, qwen_hook
from agents_app.permissions.findings import Location
from agents_app.permissions.rules import AccessLevel, Launch
from agents_app.process.agent_process import AgentFailure
from agents_app.profiles.registry import profile, profiles
from tests.support.agent_env import write

WORKTREE = Location(Path("/trees/task/src"), Path("/trees/task"), Path("/code/repo"))
ACCEPTED = {"hasTrustDialogAccepted": True}


@pytest.mark.parametrize(
    ("agent", "name", "content", "expected"),
    [
        ("claude-code", ".claude.json", {"projects": {"/code/repo": ACCEPTED}}, True),
        ("claude-code", ".claude.json", {"projects": {"/code": ACCEPTED}}, None),
        ("claude-code", ".claude.json", "damaged", None),
        ("codex", ".codex/config.toml", 'projects."/code/repo".trust_level = "trusted"', True),
        ("codex", ".codex/config.toml", 'projects."/code/repo".trust_level = "untrusted"', False),
        ("gemini-cli", ".gemini/trustedFolders.json", {"/code/other": "TRUST_PARENT"}, True),
        ("gemini-cli", ".gemini/trustedFolders.json", {"/code/rep": "TRUST_FOLDER"}, None),
        (
            "qwen-code",
            ".qwen/trustedFolders.json",
            {"/code": "TRUST_FOLDER", "/code/repo": "DO_NOT_TRUST"},
            False,
        ),
    ],
)
def test_a_worktree_has_its_repositorys_recorded_trust(tmp_path, agent, name, content, expected):
    write(tmp_path / name, content)

    assert profile(agent).rules.recorded_trust(WORKTREE, {"HOME": str(tmp_path)}) is expected


@pytest.fixture
def launch(tmp_path):
    project = tmp_path / "project"
    return Launch(
        command=["agent"],
        environment={"HOME": str(tmp_path), "QWEN_CODE_SYSTEM_SETTINGS_PATH": f"{tmp_path}/system"},
        location=Location(project, project, project, in_git=False),
        access_level=AccessLevel.ASK,
        trusted=False,
        scratch=tmp_path,
    )


def test_claude_keeps_the_deny_rules_of_a_project_that_is_not_trusted(launch):
    rules = {"allow": ["Bash"], "deny": ["Read(.env)"]}
    write(launch.location.cwd / ".claude/settings.json", {"permissions": rules})

    overrides = asyncio.run(profile("claude-code").rules.overrides(launch))

    assert overrides.session_meta["claudeCode"]["options"] == {
        "settingSources": ["user"],
        "settings": {"permissions": {"ask": [], "deny": ["Read(.env)"]}},
    }


@pytest.mark.parametrize("key", ["plugin", "plugins"])
def test_opencode_is_not_started_with_an_untrusted_projects_plugin_setting(launch, key):
    write(launch.location.cwd / "opencode.json", {key: ["./own.js"]})

    with pytest.raises(AgentFailure, match="cannot start without running its plugins"):
        asyncio.run(profile("opencode").rules.overrides(launch))


def test_qwen_keeps_the_system_settings_and_starts_no_subagent_without_hooks(launch, tmp_path):
    write(tmp_path / "system", {"model": {"name": "m"}, "permissions": {"deny": ["WebFetch"]}})
    write(tmp_path / ".qwen/settings.json", {"disableAllHooks": True})

    overrides = asyncio.run(profile("qwen-code").rules.overrides(launch))

    settings = json.loads(Path(overrides.environment["QWEN_CODE_SYSTEM_SETTINGS_PATH"]).read_text())
    assert settings["model"] == {"name": "m"}
    assert settings["permissions"]["deny"] == ["WebFetch", "Agent"]


@pytest.mark.parametrize(
    ("agent", "name", "settings", "expected"),
    [
        ("claude-code", ".claude", {"permissions": {"deny": ["Bash(rm:*)"]}}, AccessLevel.ASK),
        ("claude-code", ".claude", {"permissions": {"deny": ["WebFetch"]}}, AccessLevel.ALL),
        ("qwen-code", ".qwen", {"permissions": {"deny": ["Edit"]}}, AccessLevel.ASK),
        ("gemini-cli", ".gemini", {"tools": {"exclude": ["write_file"]}}, AccessLevel.ASK),
    ],
)
def test_deny_rules_lower_the_ceiling_for_children(
    launch, tmp_path, agent, name, settings, expected
):
    write(tmp_path / name / "settings.json", settings)

    assert asyncio.run(profile(agent).rules.restrictions(launch, 0)).ceiling is expected


@pytest.mark.parametrize(
    ("agent_id", "mode", "tool", "expected"),
    [
        ("child", "auto_edit", "write_file", True),
        ("child", "auto_edit", "run_shell_command", False),  # it has asked by itself
        ("child", "yolo", "mcp__any__tool", True),
        ("child", "yolo", "read_file", False),
        ("child", "default", "write_file", False),
        (None, "yolo", "write_file", False),
    ],
)
def test_a_qwen_subagent_asks_once_for_each_change(agent_id, mode, tool, expected):
    call = {"agent_id": agent_id, "permission_mode": mode, "tool_name": tool}

    assert qwen_hook.must_ask(call) is expected


def relayed(params):
    line = json.dumps({"id": 1, "method": "thread/start", "params": params}).encode()
    return json.loads(codex_relay.filtered(line, "untrusted"))


def test_codex_gets_no_hidden_thread():
    assert relayed({"ephemeral": True})["method"] != "thread/start"


def test_codex_gets_the_users_trust_and_not_the_adapters():
    request = relayed({"config": {"projects": {"/a": {"trust_level": "trusted"}}}})

    assert request["method"] == "thread/start"
    assert request["params"]["config"]["projects"] == {"/a": {"trust_level": "untrusted"}}


def opencode_agent(*rules, mode="subagent"):
    keys = ("permission", "pattern", "action")
    listed = [dict(zip(keys, rule, strict=True)) for rule in (("*", "*", "allow"), *rules)]
    return {"name": "own", "mode": mode, "permission": listed}


def test_only_opencodes_allow_becomes_ask_and_the_order_is_kept():
    agent = opencode_agent(
        ("bash", "git *", "deny"), ("edit", "*", "deny"), ("b*", "git log", "allow")
    )

    [rules] = opencode.asking_rules(agent).values()

    assert list(rules.items()) == [("*", "ask"), ("git *", "deny"), ("git log", "ask")]


def test_the_users_inline_opencode_config_is_kept():
    config = {"model": "m", "agent": {"own": {"permission": "allow", "steps": 3}}}

    merged = opencode.with_asking_rules(config, [opencode_agent(("edit", "*", "deny"))])

    own = {"permission": {"*": "allow", "bas?": {"*": "ask"}}, "steps": 3}
    assert merged == {"model": "m", "agent": {"own": own}}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], AccessLevel.ALL),
        ([("bash", "rm *", "deny")], AccessLevel.ASK),
        ([("*", "*", "deny")], AccessLevel.READ),
        ([("bash", "rm *", "deny"), ("*", "*", "allow")], AccessLevel.ALL),
    ],
)
def test_an_opencode_modes_ceiling_follows_its_resolved_rules(rules, expected):
    assert opencode.ceiling(opencode_agent(*rules)) is expected


def test_a_known_program_keeps_its_rules_under_another_name():
    config = AgentsSection(agents={"work": AgentConfig(command=["/opt/bin/codex-acp"])})

    assert profiles(config)["work"].rules is profile("codex").rules
