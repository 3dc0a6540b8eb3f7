"""What a Claude Code transcript shows."""

import pytest

from sessions_app.models import SourceRow
from sessions_app.readers.claude_code import ClaudeCodeReader
from sessions_app.readers.claude_code.saved_output import MAX_OUTPUT_BYTES
from tests.support import stores
from tests.support.claude_store import Transcript

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}


def command(name, arguments=""):
    return f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>"


def queue(session, operation, content=None):
    record = {"type": "queue-operation", "operation": operation, "timestamp": session.timestamp()}
    return session.write(record | ({"content": content} if content else {}))


@pytest.fixture
def session(yard):
    return Transcript(yard.home)


def test_wrappers_around_a_prompt_are_context_and_those_inside_it_are_its_text(session, indexed):
    typed = "Why is <system-reminder>this</system-reminder> here?"
    session.prompt(
        f"<ide_selection>pear.py</ide_selection>\n{typed}\n<system-reminder>Hi</system-reminder>"
    )
    session.prompt("Skill text", isMeta=True)
    session.prompt("<local-command-caveat>Do not answer</local-command-caveat>", isMeta=True)
    session.prompt(command("/model", "opus"))
    session.prompt("<local-command-stdout>\x1b[1mSet\x1b[22m</local-command-stdout>")
    session.prompt("<bash-input>ls</bash-input>")
    indexed()

    assert stores.session(session.id).title == typed
    assert stores.said(session.id) == [
        ("context", "pear.py"),
        ("prompt", typed),
        ("context", "Hi"),
        ("context", "Skill text"),
        ("notice", "/model opus"),
        ("context", "Set"),
        ("notice", "! ls"),
    ]


def test_a_command_names_a_session_only_if_nothing_was_typed(yard, indexed):
    alone = Transcript(yard.home).prompt(command("/review", "12")).reply("Fine.")
    typed = (
        Transcript(yard.home).prompt(command("/init")).reply("Done.").prompt("Prune").prompt("Dig")
    )
    Transcript(yard.home).prompt(command("/clear"))
    indexed()

    assert stores.listed() == sorted([alone.id, typed.id])
    assert [stores.session(each.id).title for each in (alone, typed)] == ["/review 12", "Prune"]


def test_the_last_custom_title_beats_the_last_generated_one(session, indexed):
    session.prompt("Prune")
    for title in ("First guess", "Second guess"):
        session.write({"type": "ai-title", "aiTitle": title})
    indexed()
    assert stores.session(session.id).title == "Second guess"

    session.title("Mine").title("Mine again").write({"type": "ai-title", "aiTitle": "Third guess"})
    indexed()
    assert stores.session(session.id).title == "Mine again"


def test_an_old_summary_names_the_session_that_holds_its_leaf(yard, session, indexed):
    session.prompt("Prune").reply("Pruned.")
    summary = {"type": "summary", "summary": "Winter pruning", "leafUuid": session.last_uuid}
    other = Transcript(yard.home).write(summary).prompt("Dig")
    indexed()

    assert [stores.session(each.id).title for each in (session, other)] == ["Winter pruning", "Dig"]


def test_the_first_cwd_is_the_sessions_directory(session, indexed):
    session.write({"type": "mode", "mode": "normal"}).prompt("Prune").prompt(
        "Dig", cwd="/elsewhere"
    )
    indexed()

    assert stores.session(session.id).cwd == session.cwd


def test_an_exit_code_is_shown_only_where_it_is_stated(session, indexed):
    session.prompt("Test").bash("true", "Exit code 7").bash("false", "no", exit_code=2)
    session.call("Read", {"file_path": "/x"}).result("No such file", failed=True)
    indexed()

    results = [entry for entry in stores.entries(session.id) if entry.kind.name == "RESULT"]
    assert [(each.failed, each.exit_code) for each in results] == [
        (False, None),
        (True, 2),
        (True, None),
    ]


def test_the_patch_that_was_applied_overrules_the_edit_that_was_asked_for(session, indexed):
    hunk = {"oldStart": 3, "oldLines": 2, "newStart": 3, "newLines": 1, "lines": ["-a", "-a", "+b"]}
    session.prompt("Fix").call("Edit", {"file_path": "/x", "old_string": "a", "new_string": "b"})
    session.result("Updated", details={"filePath": "/x", "structuredPatch": [hunk]})
    indexed()

    found = stores.session(session.id)
    assert (found.files_changed, found.lines_added, found.lines_removed) == (1, 1, 2)
    assert stores.entries(session.id)[-1].changes[0].diff_lines()[0] == "@@ -3,2 +3,1 @@"


def test_images_are_shown_but_not_searched(session, indexed):
    session.prompt([IMAGE, {"type": "text", "text": "What pest?"}])
    session.call("Read", {"file_path": "/leaf.png"}).result([IMAGE])
    indexed()

    assert [len(entry.images) for entry in stores.entries(session.id)] == [1, 0, 1]
    assert stores.found_in("QUJD") == set()


def test_locally_made_messages_are_neither_replies_nor_usage(session, indexed):
    session.prompt("Prune").model = "<synthetic>"
    session.reply("No response requested.")
    failure = {"model": "<synthetic>", "content": [{"type": "text", "text": "Credit is too low"}]}
    session.record("assistant", message=failure, isApiErrorMessage=True)
    indexed()

    assert stores.said(session.id) == [("prompt", "Prune"), ("error", "Credit is too low")]
    assert stores.tokens(session.id) == (0, 0, 0)
    assert stores.session(session.id).reason == "error"


def test_only_unknown_record_types_are_reported(session, indexed):
    session.prompt("Prune").record("progress", data={"message": {"usage": {"input_tokens": 9}}})
    session.write({"type": "cost-state"}).write({"type": "harvest-moon"})
    indexed()

    assert SourceRow.objects.get().unknown_types == {"harvest-moon": 1}
    assert stores.tokens(session.id) == (0, 0, 0)


def test_a_store_in_another_format_is_reported_and_an_emptied_one_is_not(session, yard):
    session.path.parent.mkdir(parents=True)
    session.path.with_name("sessions-index.json").write_text("{}")
    assert list(ClaudeCodeReader().discover(yard.home / ".claude")) == []

    session.path.with_suffix(".cbor").write_bytes(b"\xa0")
    [problem] = ClaudeCodeReader().discover(yard.home / ".claude")
    assert problem.path == str(session.path.with_suffix(".cbor"))


def test_a_queued_prompt_shows_at_once_and_moves_to_where_it_was_delivered(session, indexed):
    queue(session.prompt("Prune"), "enqueue", "Then dig")
    indexed()
    assert stores.said(session.id) == [("prompt", "Prune"), ("prompt", "Then dig")]

    queue(session.reply("Pruned."), "dequeue").prompt("Then dig")
    indexed()
    assert [text for _, text in stores.said(session.id)] == ["Prune", "Pruned.", "Then dig"]


@pytest.mark.parametrize("queued", [True, False])
def test_a_prompt_attached_in_mid_turn_shows_once(queued, session, indexed):
    session.prompt("Prune").bash("ls")
    if queued:
        queue(queue(session, "enqueue", "Gently"), "remove")
    session.record("attachment", attachment={"type": "queued_command", "prompt": "Gently"})
    indexed()

    assert stores.said(session.id).count(("prompt", "Gently")) == 1


def test_a_prompt_known_only_from_the_queue_stays_unless_it_was_taken_back(session, indexed):
    session.prompt("Prune")
    queue(queue(session, "enqueue", "Oops"), "popAll", "Oops")
    queue(queue(session, "enqueue", "Go on"), "remove").reply("Pruned.").prompt("Go on")
    indexed()

    assert [text for _, text in stores.said(session.id)] == ["Prune", "Go on", "Pruned.", "Go on"]


def test_saved_output_replaces_its_preview_and_outlives_its_file(session, indexed):
    saved = session.path.with_suffix("") / "tool-results" / "b1.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text("line\n" * 20_000 + "greengage")
    preview = f"<persisted-output>\nOutput too large. Full output saved to: {saved}\n\nline"
    session.prompt("List").bash("find", preview).reply("Many.")
    indexed()
    saved.unlink()
    indexed()

    assert [kind for kind, _ in stores.said(session.id)] == ["prompt", "call", "result", "reply"]
    assert stores.said(session.id)[2][1].endswith("line\ngreengage")
    assert stores.found_in("greengage") == {session.id}


def test_saved_output_is_fetched_a_bounded_amount_at_a_time(session, yard):
    saved = session.path.with_suffix("") / "tool-results" / "b1.txt"
    saved.parent.mkdir(parents=True)
    saved.write_bytes(b"x" * (MAX_OUTPUT_BYTES + 1))
    for _ in range(6):
        session.bash("find", f"<persisted-output>\nFull output saved to: {saved}")
    [source] = ClaudeCodeReader().discover(yard.home / ".claude")

    fetched = ClaudeCodeReader().fetch(source, {}, 2**20)

    large = [line for line in fetched.lines if len(line) > MAX_OUTPUT_BYTES]
    assert fetched.more and len(large) in (1, 2)
    assert b"[Cut at 16 MB" in large[0]


def test_saved_output_is_never_taken_from_outside_its_folder(yard, session, indexed):
    folder, outside = session.path.with_suffix("") / "tool-results", yard.home / "tool-results"
    folder.mkdir(parents=True)
    outside.mkdir()
    (outside / "key.txt").write_text("greengage")
    (folder / "link.txt").symlink_to(outside / "key.txt")
    session.prompt("List")
    for path in (
        outside / "key.txt",
        folder / "link.txt",
        folder / "../../../../../tool-results/key.txt",
    ):
        session.bash("find", f"<persisted-output>\nFull output saved to: {path}")
    indexed()

    assert stores.found_in("persisted") == {session.id}
    assert stores.found_in("greengage") == set()


def test_a_tools_error_is_shown_without_its_wrapper(session, indexed):
    session.prompt("Edit it").call("Edit", {"file_path": "a.py"})
    session.result("<tool_use_error>File has not been read yet.</tool_use_error>", failed=True)
    indexed()

    assert stores.said(session.id)[-1] == ("result", "File has not been read yet.")
