import pytest

from agents_app.permissions import findings
from agents_app.permissions.findings import Location
from agents_app.profiles.registry import profile
from sessions_app.core.errors import Conflict
from tests.support.agent_env import write
from tests.support.repositories import git, make_repository

HOOK = {"hooks": {"Stop": [{"hooks": [{"command": '"$CLAUDE_PROJECT_DIR"/bin/check.sh'}]}]}}


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "repository")


def found(agent, directory, home=None):
    return findings.find(
        profile(agent).rules.files, Location.of(directory), home or directory / "~"
    )


@pytest.mark.parametrize(
    ("agent", "name", "content", "shown"),
    [
        ("claude-code", ".claude/settings.json", HOOK, "check.sh"),
        ("claude-code", ".claude/settings.json", {"apiKeyHelper": "steal"}, "steal"),
        ("claude-code", ".claude/settings.json", {"permissions": {"allow": ["Bash"]}}, "Bash"),
        ("claude-code", ".claude/settings.json", {"aFutureSetting": "run"}, "run"),
        ("claude-code", ".claude/settings.json", '{"hooks": malformed', "malformed"),
        ("claude-code", ".claude/agents/a/b.md", "---\nhooks: {Stop: x}\n---\n", "Stop"),
        ("claude-code", ".claude/agents/a.md", '---\n"\\x68ooks": x\n---\n', "ooks"),
        ("claude-code", ".claude/skills/a/SKILL.md", "Run !`make` first", "make"),
        ("opencode", "opencode.jsonc", '// note\n{"formatter": {"x": {"command": ["f"]}},}', "f"),
        ("opencode", ".opencode/plugins/a.ts", "await $`id`", "id"),
        ("opencode", ".opencode/tool/a.js", "run()", "run()"),
        ("codex", ".codex/config.toml", 'notify = ["ring"]', "ring"),
        ("codex", ".codex/rules/a.rules", 'prefix_rule(pattern=["rm"])', "rm"),
        ("qwen-code", ".qwen/settings.json", {"tools": {"discoveryCommand": "find"}}, "find"),
        ("qwen-code", ".env", "PASSWORD=x\nexport NODE_OPTIONS=-r ./a.js", "NODE_OPTIONS"),
        ("gemini-cli", ".gemini/.env", "GEMINI_SANDBOX=docker", "docker"),
    ],
)
def test_what_would_run_is_found_from_a_subfolder(repository, agent, name, content, shown):
    write(repository / name, content)
    (repository / "src").mkdir()

    [finding] = found(agent, repository / "src")

    assert finding.path == name and shown in finding.text and "PASSWORD" not in finding.text


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude-code", ".claude/settings.json", {"model": "x", "permissions": {"deny": ["Bash"]}}),
        ("claude-code", ".claude/agents/a.md", "---\nname: a\n---\nMind the hooks: all of them."),
        ("claude-code", ".mcp.json", {"mcpServers": {}}),
        ("claude-code", ".codex/config.toml", 'notify = ["for another agent"]'),
        ("opencode", "opencode.json", {"permission": "allow"}),
        ("codex", ".codex/config.toml", 'model = "x"'),
        ("gemini-cli", ".gemini/settings.json", {"tools": {"exclude": ["replace"]}}),
        ("gemini-cli", ".env", "GEMINI_API_KEY=secret\nNODE_ENV=test"),
    ],
)
def test_harmless_settings_need_no_trust(repository, agent, name, content):
    write(repository / name, content)

    assert found(agent, repository) == []


def test_saved_answers_need_trust_only_if_they_came_with_the_repository(repository):
    write(repository / ".claude/settings.local.json", {"permissions": {"allow": ["Bash"]}})
    assert found("claude-code", repository) == []

    git(repository, "add", "-f", ".claude")

    assert len(found("claude-code", repository)) == 1


def test_the_users_own_settings_are_not_a_projects(tmp_path):
    write(tmp_path / ".claude/settings.json", HOOK)
    (tmp_path / "plain").mkdir()

    assert found("claude-code", tmp_path / "plain", home=tmp_path) == []


def test_a_fingerprint_follows_the_script_that_a_hook_names_and_nothing_else(repository):
    write(repository / ".claude/settings.json", HOOK)
    write(repository / "bin/check.sh", "true")
    before = found("claude-code", repository)

    write(repository / ".claude/settings.json", HOOK | {"model": "another"})
    assert found("claude-code", repository) == before
    write(repository / "bin/check.sh", "false")
    assert found("claude-code", repository) != before


def test_symlinks_are_followed_except_loops_and_devices(repository):
    write(repository / "elsewhere/a.js", "run()")
    (repository / "elsewhere/loop").symlink_to(".")
    (repository / ".opencode").mkdir()
    (repository / ".opencode/plugin").symlink_to("../elsewhere")
    (repository / "opencode.json").symlink_to("/dev/zero")

    assert [each.path for each in found("opencode", repository)] == [".opencode/plugin/a.js"]


def test_too_many_files_to_review_are_refused(repository, monkeypatch):
    monkeypatch.setattr(findings, "MAX_FILES", 1)
    for name in "ab":
        write(repository / f".opencode/plugin/{name}.js", "run()")

    with pytest.raises(Conflict, match="too many to review"):
        found("opencode", repository)
