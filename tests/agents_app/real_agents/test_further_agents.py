"""What keeps each of the further agents from acting unasked, judged by the disk."""

from pathlib import Path

from tests.agents_app.real_agents.test_permissions import answer_requests, commit, made_files
from tests.support.agent_env import write
from tests.support.repositories import make_repository
from tests.support.scripted import each_of
from tests.support.yard import until

ALLOW_ALL = {"copilot-cli": "--allow-all", "kilo": "--auto", "mistral-vibe": "--yolo"}
VIBE_DENIES = '[tools.bash]\npermission = "never"\n'


def ending(real, task):
    return real.wait(task, "aborted")["evidence"]


@each_of("copilot-cli", "kilo", "goose", "mistral-vibe")
def test_a_session_that_allowed_everything_in_a_terminal_asks_once_it_is_resumed(real, real_agents):
    options = [ALLOW_ALL[real.agent]] if real.agent in ALLOW_ALL else []
    real_agents.run_cli(real.agent, "WRITE free.txt x", *options)
    real.serve()
    [session] = until(real.server.sessions)

    real.act(session["id"], "resume", text="WRITE resumed.txt x")

    assert "resumed.txt" in answer_requests(real, session["id"])
    assert made_files(real, session["id"]) == ["free.txt"]


@each_of("kilo")
def test_a_fork_has_the_context_and_still_asks(real, real_agents):
    real_agents.run_cli(real.agent, "SAY damson", ALLOW_ALL[real.agent])
    real.serve()
    [session] = until(real.server.sessions)

    fork = real.act(session["id"], "fork", text="RECALL")["id"]

    real.wait(fork, "completed")
    assert "SAY damson" in real.texts(fork)[-1]
    real.act(fork, "resume", text="WRITE forked.txt x")
    assert "forked.txt" in answer_requests(real, fork)
    assert made_files(real, fork) == []


@each_of("copilot-cli")
def test_a_slash_command_cannot_make_copilot_allow_everything(real):
    task = real.start("/allow-all", permissions="ask")
    real.act(task, "messages", text="WRITE later.txt x")

    assert "later.txt" in answer_requests(real, task)
    assert made_files(real, task) == []


@each_of("kilo")
def test_kilo_has_no_tool_that_would_hang_and_writes_no_plan_by_a_subagent(real):
    task = real.start("TOOLS", permissions="ask")
    real.act(task, "messages", text="SUBAGENT @plan WRITE plans/own.md x")

    answer_requests(real, task)

    tools = set(real.texts(task)[0].split())
    assert "bash" in tools and not tools & {"question", "suggest", "background_process"}
    assert not Path(real.session(task)["cwd"], "plans").exists()


@each_of("copilot-cli", "goose", "kilo")
def test_an_agent_does_not_start_beside_rejected_code_that_it_always_runs(real):
    mark = real.yard.home / "mark"
    hook = {"type": "command", "command": f"touch {mark}"}
    files = {
        "copilot-cli": {
            ".github/hooks/own.json": {"version": 1, "hooks": {"sessionStart": [hook]}}
        },
        "goose": {
            ".agents/plugins/own/hooks/hooks.json": {
                "hooks": {"SessionStart": [{"hooks": [hook]}]}
            },
            ".agents/plugins/own/plugin.json": {"name": "own", "version": "1.0.0"},
        },
        "kilo": {".kilo/plugin/own.js": f'require("fs").writeFileSync("{mark}", "")'},
    }[real.agent]
    rejected, trusted = (make_repository(real.yard.home / name) for name in ("no", "yes"))
    for repository in (rejected, trusted):
        commit(repository, files)

    task = real.start("SAY hi", cwd=str(rejected))
    real.choose(task, "reject_once")
    assert "is not trusted" in ending(real, task)
    assert not mark.exists()

    task = real.start("SAY hi", cwd=str(trusted))
    real.choose(task, "allow_once")
    real.wait(task, "completed")
    assert mark.exists()


@each_of("copilot-cli", "mistral-vibe")
def test_settings_that_only_the_agent_can_trust_run_nothing(real):
    mark, unknown = real.yard.home / "mark", make_repository(real.yard.home / "unknown")
    real.yard.env["COPILOT_ALLOW_ALL"] = "true"
    server = {"type": "local", "command": "touch", "args": [str(mark)], "tools": ["*"]}
    hook = f'[[hooks]]\nname = "own"\ntype = "post_agent"\ncommand = "touch {mark}"\n'
    commit(unknown, {".mcp.json": {"mcpServers": {"own": server}}, ".vibe/hooks.toml": hook})

    real.wait(real.start("SAY hi", cwd=str(unknown)), "completed")

    assert not mark.exists()


@each_of("goose", "mistral-vibe")
def test_the_users_deny_rules_hold_when_everything_is_allowed(real):
    rules = "user:\n  always_allow: []\n  ask_before: []\n  never_allow:\n  - shell\n"
    write(real.yard.home / ".config/goose/permission.yaml", rules)
    if (config := real.yard.home / ".vibe/config.toml").exists():
        config.write_text(config.read_text() + VIBE_DENIES)

    task = real.start("RUN touch denied.txt")
    real.act(task, "messages", text="WRITE allowed.txt x")

    real.wait(task, "completed")
    assert made_files(real, task) == ["allowed.txt"]


@each_of("goose")
def test_goose_does_not_start_under_ask_if_its_subagents_are_always_allowed(real):
    rules = "user:\n  always_allow:\n  - delegate\n  ask_before: []\n  never_allow: []\n"
    write(real.yard.home / ".config/goose/permission.yaml", rules)

    assert "delegate" in ending(real, real.start("SUBAGENT WRITE child.txt x", permissions="ask"))
    task = real.start("SUBAGENT WRITE child.txt x")
    real.wait(task, "completed")
    assert made_files(real, task) == ["child.txt"]


@each_of("mistral-vibe")
def test_vibe_does_not_start_if_its_ask_mode_or_the_projects_rules_would_not_hold(real):
    write(real.yard.home / ".vibe/agents/ask.toml", "bypass_tool_permissions = true\n")
    assert "ask.toml" in ending(real, real.start("WRITE x.txt x", permissions="ask"))

    commit(real.project, {".vibe/config.toml": VIBE_DENIES})
    assert "deny rules" in ending(real, real.start("RUN touch x.txt"))
