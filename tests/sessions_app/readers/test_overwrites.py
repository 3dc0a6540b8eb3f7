"""Writing over a file is not shown as making a new one."""

import pytest

from sessions_app.readers import registry
from tests.sessions_app.readers.gemini_cli import chats
from tests.sessions_app.readers.qwen_code import records as qwen
from tests.support import opencode_store, stores
from tests.support.bundles import export
from tests.support.claude_store import Transcript

ARGUMENTS = {"file_path": "/a.txt", "content": "new\n"}
OVERWROTE = "Successfully overwrote file: /a.txt."


def opencode(exists):
    part = opencode_store.tool("write", ARGUMENTS, metadata={"exists": exists})
    return {"part": part, "of": {"role": "assistant"}}


@pytest.mark.parametrize(
    ("agent", "record", "overwrote"),
    [
        ("opencode", opencode(exists=True), True),
        ("opencode", opencode(exists=False), False),
        ("qwen-code", qwen.result("write_file", OVERWROTE), True),
        (
            "gemini-cli",
            chats.model("m", "", toolCalls=[chats.tool_call("write_file", ARGUMENTS, OVERWROTE)]),
            True,
        ),
    ],
)
def test_a_result_says_whether_the_file_existed(agent, record, overwrote):
    assert any(entry.overwrote for entry in registry.reader(agent).entries(record)) == overwrote


def test_a_recorded_old_text_gives_the_real_counts(yard, indexed):
    details = {"type": "update", "filePath": "/a.txt", "content": "new\n", "originalFile": "1\n2\n"}
    session = Transcript(yard.home).prompt("Go").call("Write", ARGUMENTS)
    session.result("Done", details=details)
    indexed()

    row = stores.session(session.id)
    assert (row.lines_added, row.lines_removed, row.overwrites) == (1, 2, 0)


def test_an_unrecorded_old_text_is_shown_as_unknown(yard, indexed, client):
    session = Transcript(yard.home).prompt("Go").call("Write", ARGUMENTS)
    indexed()
    session.result("The file /a.txt has been updated successfully.").reply("Done")
    indexed()
    top = export(session, yard.folder / "out")

    address = f"/sessions/{top.name}/"
    for page in (address, f"{address}?view=files", "/sessions/", "/files/?path=/a.txt"):
        assert "−?" in client.get(page).text and "−0" not in client.get(page).text, page
    assert "+1 -?, overwritten" in (top / "PR_SUMMARY.md").read_text()
    assert "/dev/null" not in (top / "PATCH.diff").read_text()
