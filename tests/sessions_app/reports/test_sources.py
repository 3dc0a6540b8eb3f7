import pytest

from sessions_app.reports.stores import report_stores
from tests.support.browser import screenshot, serious_violations
from tests.support.claude_store import Transcript

CONFIG = """
[[stores]]
agent = "claude-code"
path = "~/sync/.claude"
label = "laptop"

[[stores]]
agent = "codex"
path = "~/unmounted"
label = "desktop"
"""
REPORTED = (
    "2 sessions",
    "1 skipped line",
    "1 unknown record type",
    "hologram: 2 records",
    "session_1.json: unknown format",
    "laptop",
    "This folder does not exist",
    ".gemini",
)


@pytest.fixture
def troubled(yard):
    session = Transcript(yard.home).prompt("Hello")
    session.subagent("Look")
    session.write({"type": "hologram"}).write({"type": "hologram"})
    with session.path.open("a") as file:
        file.write("torn\n")
    Transcript(yard.home / "sync").prompt("From the laptop")
    (yard.home / ".wave/sessions").mkdir(parents=True)
    (yard.home / ".wave/sessions/session_1.json").write_text('{"turns": []}')
    yard.write_config(CONFIG)
    return session


def test_the_page_lists_each_place_with_its_problems(troubled, indexed, client):
    indexed()
    page = client.get("/sources/").text
    assert [words for words in REPORTED if words not in page] == []
    assert 'href="/ralph/"' in page and 'href="/import/"' in page


def test_doctor_reports_the_same(yard, troubled):
    printed = yard.run("doctor").stdout
    assert [words for words in REPORTED if words not in printed] == []


def test_a_deleted_transcript_counts_as_archived(yard, indexed):
    session = Transcript(yard.home).prompt("Hello")
    indexed()
    session.path.unlink()
    indexed()
    seen = report_stores()
    assert [(store.reader, store.archived) for store in seen.found] == [("claude-code", 1)]
    assert seen.archive_bytes == sum(path.stat().st_size for path in yard.own.glob("archive/*/*"))


def test_doctor_says_what_each_agent_lacks(yard):
    for name in ("claude", "opencode"):
        (yard.bin / name).touch(0o755)
    yard.write_config('[agents.mine]\ncommand = ["my-agent"]')
    printed = yard.run("doctor").stdout
    assert f"OpenCode: found at {yard.bin / 'opencode'}" in printed
    assert "Claude Code: its ACP adapter is missing" in printed
    assert "npm install -g @google/gemini-cli" in printed
    assert "agents.mine.command" in printed


def test_a_record_type_stays_text_on_the_page_and_in_the_terminal(yard, indexed, client):
    Transcript(yard.home).prompt("Hello").write({"type": "<i>\x1b[2Jnovel"})
    printed = yard.run("doctor").stdout
    assert "<i>novel" in printed and "\x1b" not in printed
    indexed()
    assert "&lt;i&gt;" in client.get("/sources/").text


@pytest.mark.browser
@pytest.mark.parametrize("width", [1440, 390])
def test_the_page_fits_and_is_accessible(yard, troubled, visit, width):
    yard.run("index")
    page = visit(yard.serve(), "/sources/", viewport={"width": width, "height": 900})
    screenshot(page, f"sources-{width}", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert serious_violations(page) == []
