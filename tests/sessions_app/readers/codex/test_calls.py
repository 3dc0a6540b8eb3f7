import json

import pytest

from sessions_app.core.entries import Kind
from sessions_app.readers.codex import script
from tests.sessions_app.readers.codex.rollouts import (
    THREAD,
    call,
    completed,
    event,
    exchange,
    header,
    item,
    output,
    write,
)
from tests.support.stores import entries, loaded, session, shown

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** End Patch"


def exec_call(code):
    return item("custom_tool_call", name="exec", call_id="c1", input=code)


def exec_output(*texts):
    parts = ["Script completed\nWall time 0.1 seconds\nOutput:\n", *texts]
    return item("custom_tool_call_output", call_id="c1", output=[{"text": each} for each in parts])


def ran(command, printed, code):
    argv = ["/bin/bash", "-lc", command]
    return completed(
        "CommandExecution", id="exec-1", command=argv, aggregated_output=printed, exit_code=code
    )


@pytest.fixture
def work(yard, indexed):
    def index(*records):
        write(yard, header(), *exchange("Go", "Going"), *records)
        indexed()
        return shown(THREAD)[2:]

    return index


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"output": "no\n", "metadata": {"exit_code": 2}}),
        "Exit code: 2\nWall time: 0 seconds\nOutput:\nno\n",
        "Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno\n",
        [{"text": json.dumps({"wall_time_seconds": 0, "exit_code": 2, "output": "no\n"})}],
    ],
)
def test_every_wrapping_of_output_gives_its_text_and_exit_code(work, body):
    assert work(call("shell", command=["zsh", "-lc", "ls"]), output(body)) == [
        "call: ls",
        "result: no",
    ]
    [result] = entries(THREAD, Kind.RESULT)
    assert (result.exit_code, result.failed) == (2, True)


@pytest.mark.parametrize(
    "body",
    [
        "Chunk ID: 1\nWall time: 9 seconds\nProcess running with session ID 7\nOutput:\n..\n",
        json.dumps({"wall_time_seconds": 9, "session_id": 7, "output": "..\n"}),
    ],
)
def test_the_output_of_a_command_that_is_still_running_says_so(work, body):
    work(call("exec_command", cmd="pytest"), output(body))
    assert entries(THREAD)[-1].text == "Process running with session ID 7\n.."


def test_output_that_is_json_stays_as_it_is(work):
    printed = '{"output": "dist", "name": "app"}'
    assert work(call("exec_command", cmd="cat a.json"), output(printed))[1] == f"result: {printed}"


def test_an_event_supplies_the_exit_code_that_the_output_lacks(work):
    ended = event("exec_command_end", call_id="c1", aggregated_output="no\n", exit_code=3)
    assert work(call("exec_command", cmd="ls"), ended, output("no")) == ["call: ls", "result: no"]
    assert entries(THREAD, Kind.RESULT)[0].exit_code == 3


def test_a_scripted_command_gets_its_own_exit_code(work):
    code = 'const r = await tools.exec_command({cmd:"ls x"});\ntext(r.output);'
    assert work(exec_call(code), ran("ls x", "no\n", 2), exec_output("no\n")) == [
        "call: ls x",
        "result: no",
    ]
    made, result = loaded(THREAD, Kind.CALL, Kind.RESULT)
    assert (made.row.pair, made.row.failed, result.entry.exit_code) == (result.row.seq, True, 2)


def test_a_scripts_extra_output_is_kept(work):
    code = 'text((await tools.exec_command({cmd: "ls"})).output.length)'
    assert work(exec_call(code), ran("ls", "a b", 0), exec_output("3")) == ["call: ls", "result: 3"]


def test_a_script_of_several_commands_is_one_call_that_names_its_failures(work):
    code = "await Promise.all([tools.exec_command({cmd:'pwd'}), tools.exec_command({cmd:`ls x`})])"
    events = [ran("pwd", "/\n", 0), ran("ls x", "no\n", 2)]
    assert work(exec_call(code), *events, exec_output("/\n", "no\n")) == [
        "call: pwd;\nls x",
        "notice: Exit code 2: ls x",
        "result: /\nno",
    ]
    assert session(THREAD).tool_calls == 1


def test_a_scripted_patch_shows_the_diff_that_was_applied(work):
    applied = {"/harbour/a.py": {"type": "update", "unified_diff": "@@ -7 +7 @@\n-old\n+new\n"}}
    change = completed("FileChange", id="exec-1", changes=applied, stdout="Success")
    code = f"text(await tools.apply_patch({json.dumps(PATCH)}))"
    assert work(exec_call(code), change, exec_output("{}")) == ["call: a.py", "result: Success"]
    assert entries(THREAD, Kind.RESULT)[0].changes[0].diff_lines()[0] == "@@ -7 +7 @@"
    assert (session(THREAD).files_changed, session(THREAD).lines_added) == (1, 1)


def test_a_patch_that_did_not_apply_changes_no_file(work):
    patch = item("custom_tool_call", name="apply_patch", call_id="c1", input=PATCH)
    work(patch, output("apply_patch verification failed: no such lines"))
    assert session(THREAD).files_changed == 0


def test_hosted_and_local_calls_are_counted_and_answered(work):
    assert work(
        item("web_search_call", status="completed", action={"type": "search", "query": "tides"}),
        item("local_shell_call", call_id="c1", action={"command": ["ls", "a b"]}),
        output("a b"),
    ) == ["call: tides", "result: ", "call: ls 'a b'", "result: a b"]
    assert session(THREAD).tool_calls == 2


def test_an_agent_tools_answer_reads_as_lines(work):
    answer = output('{"message":"Wait completed.","timed_out":false}')
    assert work(call("wait_agent"), answer)[1] == "result: message: Wait completed."


@pytest.mark.parametrize(
    ("code", "kind", "subject"),
    [
        ('// @exec: {"a": 1}\ntools.exec_command({"cmd": "a \\"b\\"\\nc"})', "command", 'a "b"\nc'),
        ("const cmd = 'ls'; tools.exec_command({workdir: a.b(1, 2), cmd})", "command", "ls"),
        (f"const p = String.raw`{PATCH}`; await tools.apply_patch(p);", "edit", "a.py"),
        ("tools.update_plan({plan: [{step: 'a', status: 'completed'},]})", "plan", "1 of 1 done"),
        ("/* tools.a() */ x = 'tools.b()'; tools.view_image({path: 'a.png'})", "read", "a.png"),
        ("tools.exec_command({cmd: 'echo \\ud83d\\ude00\\ud83d'})", "command", "echo 😀\ufffd"),
    ],
)
def test_a_script_with_literal_arguments_shows_as_its_tool_calls(code, kind, subject):
    tool, _ = script.describe("exec", code)
    assert (tool.kind, tool.subject) == (kind, subject)


@pytest.mark.parametrize(
    "code",
    [
        "for (const f of files) await tools.exec_command({cmd: 'cat ' + f})",
        "text(1 + 1)",
        "tools.exec_command(" + "[{a:" * 5000,
        "tools.exec_command([}])",
    ],
    ids=["computed", "no tool", "deep", "unbalanced"],
)
def test_a_script_with_computed_arguments_shows_as_source(code):
    assert script.describe("exec", code)[0].subject == code
