from datetime import UTC, datetime

from tests.support.claude_store import Transcript

MAY = datetime(2026, 5, 1, 9, tzinfo=UTC)


def test_list_and_show_give_the_tree_and_each_sessions_own_totals(yard):
    root = Transcript(yard.home, start=MAY).prompt("Prune the orchard").bash("ls", "apple")
    child = root.subagent("Count the trees").reply("Twelve.")
    root.hand_back(child, "Twelve.").reply("Done.")

    listed = {session["native_id"]: session for session in yard.json("session", "list")}
    shown = yard.json("session", "show", root.id[:8])

    assert listed[child.id]["parent_id"] == shown["id"]
    assert (shown["children"], listed[child.id]["depth"]) == ([listed[child.id]["id"]], 1)
    assert (shown["title"], shown["project"]) == ("Prune the orchard", "orchard")
    assert (shown["tool_calls"], shown["input_tokens"], shown["output_tokens"]) == (2, 30, 15)
    assert (shown["status"], shown["started_at"]) == ("completed", "2026-05-01T09:00:01.000Z")
    roles = [message["role"] for message in shown["messages"]]
    assert roles == ["user", "tool", "tool", "tool", "tool", "assistant"]


def test_an_ambiguous_or_unknown_id_is_refused_with_the_choices(yard):
    for ending in "ab":
        Transcript(yard.home, id=f"same-{ending}").prompt("Hello").reply("Hi")

    ambiguous = yard.run("session", "show", "same", check=False)
    unknown = yard.run("session", "show", "nobody", check=False)

    assert (ambiguous.returncode, unknown.returncode) == (1, 1)
    assert ambiguous.stderr.count("(claude-code)") == 2
    assert "No session has the id 'nobody'" in unknown.stderr


def test_a_transcript_cannot_drive_the_terminal(yard):
    hostile = "quince \x1b]0;owned\x07\x1b[2J\x9b31m\r\x08\u202e end"
    session = Transcript(yard.home, cwd=f"/tmp/{hostile[:12]}".replace("\x1b", "\x9b"))
    session.prompt(hostile).bash(hostile, hostile).title(hostile)

    for command in (("session", "list"), ("session", "show", session.id), ("search", "quince")):
        printed = yard.run(*command).stdout
        assert "quince" in printed
        assert not set(printed) & set("\x1b\x07\x9b\x08\u202e")


def test_index_shows_progress_and_counts_damaged_lines(yard):
    session = Transcript(yard.home).prompt("Hello")
    with session.path.open("a") as file:
        file.write('{"type": "user", "mess\n')
    session.reply("Hi")

    done = yard.run("index")

    assert "100%" in done.stderr
    assert "1 session indexed" in done.stdout
    assert "1 damaged line" in done.stdout


def test_commands_work_beside_a_server_that_has_another_token(yard):
    yard.env["SESSIONYARD_TOKEN"] = "chosen-token"
    server = yard.serve()
    del yard.env["SESSIONYARD_TOKEN"]
    Transcript(yard.home).prompt("Written a moment ago").reply("Yes")

    assert server.token == "chosen-token"
    assert [each["title"] for each in yard.json("session", "list")] == ["Written a moment ago"]


def test_a_misspelt_setting_is_named_with_the_choices(yard):
    yard.write_config("[archive]\nenabeld = false\n")
    nested = yard.run("index", check=False)
    yard.write_config("archiv = 1\n")
    top = yard.run("index", check=False)
    yard.write_config('[[stores]]\nagent = "claude"\npath = "/x"\nlabel = "x"\n')
    agent = yard.run("index", check=False)

    assert "archive: unknown key 'enabeld'; the choices are enabled" in nested.stderr
    assert "unknown key 'archiv'" in top.stderr and "archive" in top.stderr
    assert "unknown agent 'claude'; the choices are claude-code" in agent.stderr
    assert {nested.returncode, top.returncode, agent.returncode} == {1}


def test_a_config_saved_on_windows_reads_like_a_clean_one(yard):
    yard.write_config("\ufeff[archive]\r\nenabled = false\r\n")
    Transcript(yard.home).prompt("Hello").reply("Hi")

    yard.run("index")

    assert not list((yard.own / "archive").rglob("*.zst"))
