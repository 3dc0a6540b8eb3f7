"""The commands that scripts use."""

import json
import subprocess
from datetime import UTC, datetime

import httpx
import pytest

from tests.support.claude_store import Transcript
from tests.support.repositories import write_script
from tests.support.yard import COMMAND

MAY, JUNE = datetime(2026, 5, 1, 23, tzinfo=UTC), datetime(2026, 6, 1, 9, tzinfo=UTC)


@pytest.fixture
def run(driver):
    def command(*arguments, **options):
        return driver.yard.run(*arguments, cwd=driver.project, **options)

    return command


@pytest.fixture
def history(yard):
    shop = Transcript(yard.home, yard.home / "shop", start=MAY).prompt("Shop").reply("Done")
    mail = Transcript(yard.home, "/srv/mail", start=JUNE, model="home-made").prompt("Mail")
    mail.hand_back(mail.subagent("Look", description="Child").reply("None"), "None").reply("Done")
    (yard.home / "shop").mkdir()
    return shop, mail


def test_run_waits_for_the_reply_and_send_continues(run, driver):
    done = run("run", "SAY first", "--agent", "scripted", "--wait")
    [session] = driver.server.sessions()
    again = json.loads(run("send", session["id"][:10], "SAY second", "--wait", "--json").stdout)

    assert (done.stdout, session["cwd"]) == ("first\n", str(driver.project))
    assert (again["reply"], again["status"]) == ("second", "completed")


def test_exit_statuses_tell_a_timeout_from_a_cancel_and_a_completion(run, driver):
    task = run("run", "RUN touch made", "--agent", "scripted").stdout.strip()

    late = run("wait", task, "--timeout", "1", check=False)
    assert (late.returncode, late.stdout) == (124, "")
    driver.request(task)
    assert run("status").stdout == "1 needs you, 0 running, 0 to review\n"
    assert "is aborted (cancelled)" in run("cancel", task).stdout
    assert run("wait", task, check=False).returncode == 1
    assert run("resume", task, "SAY back", "--wait").stdout == "back\n"


def test_waiting_ends_when_a_chat_is_idle(run, driver):
    assert run("wait", driver.start("SAY hello", kind="chat")).stdout == "hello\n"


def test_an_unknown_id_or_agent_is_one_line(run):
    for command in ("wait nobody", "cancel nobody", "open nobody", "run Hi --agent nobody"):
        refused = run(*command.split(), check=False)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert "nobody" in refused.stderr


def test_open_gives_the_browser_a_code_that_works_once(driver, yard):
    task, opened = driver.start("SAY hello"), yard.folder / "opened"
    write_script(yard.bin / "browser", f'echo "$1" > {opened}')
    environment = driver.yard.env | {"BROWSER": str(yard.bin / "browser")}

    subprocess.run([COMMAND, "open", task], env=environment, check=True, capture_output=True)

    url = opened.read_text().strip()
    assert url.startswith(f"{driver.server.url}/sessions/{task}/?code=")
    assert [httpx.get(url, trust_env=False).status_code for _ in range(2)] == [302, 401]
    assert httpx.post(f"{driver.server.url}/sign-in/code", trust_env=False).status_code == 401


@pytest.mark.parametrize("command", ["open", "run Hi --agent x", "send a b", "cancel a", "wait a"])
def test_without_a_server_a_command_says_how_to_start_one(yard, command):
    refused = yard.run(*command.split(), check=False)
    assert refused.returncode == 1
    assert "Start one with `sessionyard`" in refused.stderr


def test_session_list_filters(yard, history):
    def titles(*options):
        listed = yard.json("session", "list", *options, cwd=yard.home / "shop")
        return sorted(each["title"] for each in listed)

    assert titles("--project", ".") == titles("--until", "2026-05-01") == ["Shop"]
    assert titles("--project", "mail") == titles("--since", "2026-05-02") == ["Child", "Mail"]
    assert titles("--parent", history[1].id) == titles("--kind", "subagent") == ["Child"]
    assert titles("--roots", "--status", "completed", "--agent", "claude-code") == ["Mail", "Shop"]
    assert titles("--limit", "1") == ["Mail"]
    assert titles("--agent", "codex") == titles("--status", "idle") == titles("--starred") == []


def test_usage_is_the_same_in_the_command_and_the_api(yard, history, indexed, client):
    yard.env["TZ"] = "Asia/Tokyo"
    days, projects = yard.json("usage"), yard.json("usage", "--by", "project")
    indexed()
    answer = client.get("/api/usage", {"tz": "Asia/Tokyo"}).json()

    assert [(row["day"], row["calls"]) for row in days] == [("2026-05-02", 1), ("2026-06-01", 3)]
    assert (answer["rows"], answer["total"]["calls"]) == (days, 4)
    assert projects[0]["project"] == "shop" and projects[0]["cost_usd"] > 0
    assert projects[1]["cost_usd"] is None
    assert yard.json("usage", "--since", "2026-05-03") == days[1:]
    assert yard.run("usage").stdout.split()[-1] == "$0.00+"
    assert "not 'soon'" in yard.run("usage", "--since", "soon", check=False).stderr
    assert client.get("/api/usage", {"tz": "Nowhere"}).status_code == 400


@pytest.mark.parametrize("command", ["connect --dry-run codex", "mcp", "--help"])
def test_a_command_that_needs_no_index_imports_no_django(yard, command):
    yard.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = yard.run_process(*command.split()).stderr
    assert "sessionyard.cli" in imported
    assert "django" not in imported


def test_status_works_without_a_server_or_an_index_and_then_imports_little(yard):
    Transcript(yard.home).prompt("Build").call("Bash", {"command": "make"})
    assert yard.json("status") == {"needs_you": 0, "running": 1, "to_review": 0, "server": False}

    yard.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = yard.run_process("status")

    assert "1 running, 0 to review (as last indexed" in done.stdout
    assert [name for name in ("django", "msgspec", "filelock") if name in done.stderr] == []


def test_bash_completes_commands_and_session_ids(yard, history):
    newest = yard.json("session", "list")[0]["id"]

    def offered(line):
        script = f"""
            sessionyard() {{ {COMMAND} "$@"; }}
            eval "$(sessionyard completion bash)"
            COMP_LINE='{line}' COMP_POINT={len(line)} _python_argcomplete sessionyard
            echo "${{COMPREPLY[@]}}"
        """
        return subprocess.check_output(["bash", "-c", script], env=yard.env, text=True).split()

    assert offered("sessionyard res") == ["resume"]
    assert offered(f"sessionyard wait {newest[:8]}") == [newest]
