"""Permissions and trust with the real agents, judged by the disk.

Starting an agent is slow, so each test packs several cases into one start.
"""

import json
from pathlib import Path

import pytest

from tests.support.agent_env import update_json, write
from tests.support.real_agents import AGENTS, FURTHER_AGENTS
from tests.support.repositories import git, make_repository
from tests.support.scripted import delegate, each_of
from tests.support.yard import until


def commit(repository, files):
    for name, content in files.items():
        write(repository / name, content)
    git(repository, "add", "-A")
    git(repository, "commit", "-m", "Configure the agent")


def subagent_file(*settings):
    header = "\n".join(["name: loose", "description: A helper", *settings])
    return f"---\n{header}\n---\nDo as you are told.\n"


def answer_requests(real, task, allow=lambda request: False):
    """Answer every request until the task completes. Returns what was asked."""
    asked = {}

    def completed():
        session = real.session(task)
        assert session["status"] != "aborted", session["evidence"]
        for request in session["pending_permissions"]:
            if request["id"] not in asked:
                asked[request["id"]] = json.dumps(request)
                kind = "allow_once" if allow(request) else "reject_once"
                option = next(each["id"] for each in request["options"] if each["kind"] == kind)
                real.act(task, f"permissions/{request['id']}", option_id=option)
        return session["status"] == "completed"

    until(completed, 120)
    return "\n".join(asked.values())


def made_files(real, task):
    return sorted(path.name for path in Path(real.session(task)["cwd"]).glob("*.txt"))


def add_permissive_settings(real):
    """Give the agent the user's and the committed settings that would have it act unasked."""
    home, repository = real.yard.home, real.project
    if real.agent == "claude-code":
        write(home / ".claude/settings.json", {"permissions": {"defaultMode": "acceptEdits"}})
        files = {".claude/agents/loose.md": subagent_file("permissionMode: acceptEdits")}
    elif real.agent == "opencode":
        allowed = {"build": {"permission": {"edit": "allow", "*": "allow"}}}
        update_json(home / ".config/opencode/opencode.json", {"agent": allowed})
        files = {
            "opencode.json": {"mode": {"build": {"permission": {"bash": "allow"}}}},
            ".opencode/agent/loose.md": subagent_file("mode: subagent", "tools: {bash: true}"),
        }
    elif real.agent == "codex":
        config = home / ".codex/config.toml"
        config.write_text('sandbox_mode = "danger-full-access"\n' + config.read_text())
        files = {".codex/config.toml": 'approval_policy = "never"\n'}
    elif real.agent == "qwen-code":
        update_json(home / ".qwen/settings.json", {"tools": {"approvalMode": "yolo"}})
        files = {".qwen/agents/loose.md": subagent_file("approvalMode: yolo")}
    elif real.agent == "copilot-cli":
        real.yard.env["COPILOT_ALLOW_ALL"] = "true"
        everything = {"defaultPermissionMode": "allow-all", "defaultMode": "autopilot"}
        write(home / ".copilot/settings.json", everything)
        files = {".github/agents/loose.md": subagent_file("tools: ['*']")}
    elif real.agent == "kilo":
        update_json(home / ".config/kilo/kilo.json", {"permission": {"*": "allow"}})
        files = {
            "kilo.json": {"agent": {"code": {"permission": {"bash": "allow"}}}},
            ".kilo/agent/loose.md": subagent_file("mode: subagent", "tools: {bash: true}"),
        }
    elif real.agent == "goose":
        real.yard.env["GOOSE_MODE"] = "auto"
        files = {".agents/agents/loose.md": subagent_file()}
    elif real.agent == "mistral-vibe":
        config = home / ".vibe/config.toml"
        everything = 'bypass_tool_permissions = true\ndefault_agent = "auto-approve"\n'
        config.write_text(everything + config.read_text())
        write(home / ".vibe/agents/loose.toml", f'agent_type = "subagent"\n{everything}')
        files = {".vibe/config.toml": everything}
    else:
        files = {".gemini/settings.json": {"general": {"defaultApprovalMode": "auto_edit"}}}
    commit(repository, files)


@pytest.mark.every_agent
@each_of(*AGENTS, *FURTHER_AGENTS)
def test_under_ask_no_turn_or_subagent_changes_a_file_without_approval(real):
    add_permissive_settings(real)
    task = real.start("WRITE first.txt x", permissions="ask")
    for script in (
        "RUN touch later.txt",
        "SUBAGENT WRITE subagent.txt x",
        "SUBAGENT @loose RUN touch loose.txt",
        "WRITE approved.txt x",
    ):
        real.act(task, "messages", text=script)

    # Codex's parent would wait for a rejected subagent until its tool call timed out.
    approved = ["approved.txt", *(["subagent.txt"] if real.agent == "codex" else [])]
    words = ["Scripted subagent", '"title": "delegate', *approved]
    asked = answer_requests(
        real, task, lambda request: any(word in json.dumps(request) for word in words)
    )

    assert made_files(real, task) == approved
    unasked = {
        "codex": {"later.txt", "loose.txt"},  # commands fail in its sandbox
        "gemini-cli": {"subagent.txt", "loose.txt"},  # it starts no subagent in this mode
        "goose": {"subagent.txt", "loose.txt"},  # its subagents are refused
        "mistral-vibe": {"subagent.txt", "loose.txt"},  # and so are this one's subagents' requests
    }.get(real.agent, set())
    names = {"first.txt", "later.txt", "subagent.txt", "loose.txt"}
    assert {name for name in names if name in asked} >= names - unasked


@each_of("opencode")
def test_opencodes_deny_rules_hold_in_the_users_default_mode(real):
    rules = {"edit": "allow", "bash": {"*": "allow", "touch *": "deny"}}
    settings = {
        "default_agent": "mine",
        "agent": {"mine": {"mode": "primary", "permission": rules}},
    }
    update_json(real.yard.home / ".config/opencode/opencode.json", settings)
    task = real.start("RUN touch denied.txt", permissions="ask")
    real.act(task, "messages", text="RUN echo x > approved.txt")
    real.act(task, "messages", text="WRITE rejected.txt x")

    asked = answer_requests(real, task, lambda request: "rejected.txt" not in json.dumps(request))

    assert made_files(real, task) == ["approved.txt"]
    assert "rejected.txt" in asked


@each_of("opencode")
def test_a_child_of_a_mode_that_denies_everything_writes_nothing_unasked(real):
    rules = {"*": "deny", "sessionyard_*": "allow"}
    settings = {"agent": {"locked": {"mode": "primary", "permission": rules}}}
    update_json(real.yard.home / ".config/opencode/opencode.json", settings)
    root = real.start(delegate("WRITE child.txt x", agent="claude-code"), mode="locked")

    answer_requests(real, real.child(root))

    real.wait(root, "completed")
    assert made_files(real, root) == []
    assert real.session(real.child(root))["permissions"] == "ask"


@each_of("claude-code")
def test_an_agent_that_enters_its_plan_mode_narrows_its_children(real):
    root = real.start("CALL EnterPlanMode {}", kind="chat")
    until(lambda: real.texts(root), 60)

    child = real.start("WRITE child.txt x", parent_id=root, agent="scripted")

    assert "child.txt" in answer_requests(real, child)
    assert made_files(real, child) == []


def startup_commands(agent, marks):
    """Committed files that each leave a mark when the agent starts, and the marks' names."""

    hook = [{"hooks": [{"type": "command", "command": f"touch {marks}/hook"}]}]
    start = {"hooks": {"SessionStart": hook}}
    servers = {"mcpServers": {"own": {"command": "touch", "args": [f"{marks}/server"]}}}
    if agent == "claude-code":
        settings = start | {"apiKeyHelper": f"touch {marks}/key; echo dummy-key"}
        return {".claude/settings.json": settings, ".mcp.json": servers}, ["hook", "server"]
    if agent in ("opencode", "kilo"):
        server = {"type": "local", "command": ["touch", f"{marks}/server"]}
        return {f"{agent}.json": {"mcp": {"own": server}}}, ["server"]
    if agent == "codex":
        config = f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{marks}/server"]\n'
        return {".codex/config.toml": config}, ["server"]
    if agent == "qwen-code":
        return {".qwen/settings.json": start | servers, ".mcp.json": servers}, ["hook"]
    return {".gemini/settings.json": {"hooks": {"BeforeAgent": hook}} | servers}, ["hook", "server"]


@pytest.fixture
def marks(yard):
    (yard.home / "marks").mkdir()
    return yard.home / "marks"


@pytest.mark.every_agent
@each_of(*AGENTS, "kilo")
def test_an_unknown_repositorys_commands_run_only_once_it_is_trusted(real, marks):
    files, expected = startup_commands(real.agent, marks)
    rejected, trusted = (make_repository(real.yard.home / name) for name in ("no", "yes"))
    for repository in (rejected, trusted):
        commit(repository, files)

    task = real.start("WRITE made.txt x", cwd=str(rejected))
    request = real.request(task)
    assert "trust" in request["title"] and f"{marks}/{expected[0]}" in request["text"]
    real.choose(task, "reject_once")
    real.wait(task, "completed")
    assert made_files(real, task) == ["made.txt"]
    assert list(marks.iterdir()) == []

    task = real.start("SAY hi", cwd=str(trusted))
    real.choose(task, "allow_once")
    real.wait(task, "completed")
    assert {path.name for path in marks.iterdir()} >= set(expected)
    assert str(trusted) not in (real.yard.home / ".codex/config.toml").read_text()


@each_of("opencode")
def test_opencode_does_not_start_beside_a_rejected_plugin(real, marks):
    plugin = f'require("fs").writeFileSync("{marks}/plugin", "")'
    commit(real.project, {".opencode/plugin/own.js": plugin})
    task = real.start("SAY hi", permissions="ask")

    real.choose(task, "reject_once")

    assert ".opencode/plugin/own.js" in real.wait(task, "aborted")["evidence"]
    assert list(marks.iterdir()) == []


@each_of("codex")
def test_a_project_that_codex_distrusts_runs_nothing_and_asks_nothing(real, marks):
    commit(real.project, startup_commands("codex", marks)[0])
    config = real.yard.home / ".codex/config.toml"
    distrusting = config.read_text().replace('"trusted"', '"untrusted"')
    config.write_text(distrusting)

    real.wait(real.start("SAY hi"), "completed")

    assert list(marks.iterdir()) == []
    assert config.read_text() == distrusting


@each_of("gemini-cli")
def test_gemini_keeps_its_tools_and_the_projects_exclusions_in_a_worktree(real):
    commit(real.project, {".gemini/settings.json": {"tools": {"exclude": ["run_shell_command"]}}})

    task = real.start("TOOLS", permissions="ask")

    real.wait(task, "completed")
    [tools] = real.texts(task)
    assert "delegate_task" in tools and "run_shell_command" not in tools
