"""Aider's Markdown log, beyond what the case of that name pins."""

import pytest

from sessions_app.core.entries import Kind
from tests.support import stores

START = "\n# aider chat started at 2026-06-03 09:00:00\n\n> Model: gpt-4o with diff edit format  \n"
RUN = "home-20260603-090000"


def log(yard, *texts):
    with (yard.home / ".aider.chat.history.md").open("a") as file:
        file.write("".join(texts))


@pytest.mark.parametrize(
    ("reply", "edit"),
    [
        ("```\np.py\n<<<<<<< SEARCH\na\n=======\nb\nc\n>>>>>>> REPLACE\n```", ("edit", 2, 1)),
        ("```diff\n--- p.py\n+++ p.py\n@@ ... @@\n-a\n b\n```", ("edit", 0, 1)),
        ("other.py\n```\nx\n```\n\np.py\n```python\na\nb\n```", ("create", 2, 0)),
    ],
)
def test_each_form_of_an_edit(yard, indexed, reply, edit):
    log(yard, START, "\n#### Edit  \n\n", reply, "\n\n> Applied edit to p.py  \n")

    indexed()

    assert stores.edits(RUN) == [("p.py", *edit)]


def test_a_run_grows_and_another_of_the_same_second_is_apart(yard, indexed):
    log(yard, START, "\n#### One  \n#### and two  \n")
    indexed()

    log(yard, "\nDone.\n\n", START, "\n#### Three  \n> ^C KeyboardInterrupt  \n")
    indexed()

    assert stores.shown(RUN)[1:] == ["prompt: One\nand two", "reply: Done."]
    assert stores.ending(f"{RUN}-1") == ("aborted", "cancelled")


def test_a_report_of_two_lines_with_cached_tokens(yard, indexed):
    report = "> Tokens: 12k sent, 2.0k cache write, 9.5k cache hit, 40 received.\n"
    log(yard, START, "\n#### Hi  \n\nHello\n\n", report, "Cost: $0.02 message, $0.09 session.  \n")

    indexed()

    assert (stores.tokens(RUN), stores.session(RUN).cost_usd) == ((500, 9500, 40), 0.02)
    assert [entry.text for entry in stores.entries(RUN, Kind.REPLY)] == ["Hello"]


def test_a_log_is_found_in_a_project_where_another_agent_ran(yard, indexed):
    project = yard.home / "mill"
    project.mkdir()
    (project / ".aider.chat.history.md").write_text(f"{START}\n#### Grind  \n")
    stores.append(
        yard.home / ".pi/agent/sessions/s.jsonl",
        {"type": "session", "id": "s", "cwd": str(project)},
        {"type": "message", "message": {"role": "user", "content": "Hello"}},
    )

    indexed()

    assert stores.session("mill-20260603-090000").cwd == str(project)
