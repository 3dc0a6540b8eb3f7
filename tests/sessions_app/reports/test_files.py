from datetime import UTC, datetime

from django.db import connection

from sessions_app.queries import find_session
from sessions_app.transcript import load, rows
from tests.support.claude_store import Transcript

SHOP = "/home/dev/shop"
PAY = f"{SHOP}/src/pay.py"


def session_on(yard, day, cwd=SHOP):
    return Transcript(yard.home, cwd, start=datetime(2026, 3, day, tzinfo=UTC)).prompt("Work")


def session_ids(links):
    return [find_session(link.split("/")[2]).native_id for link in links]


def test_the_last_editor_comes_first_and_the_link_opens_its_last_edit(yard, page, links):
    early = session_on(yard, 1).edit(PAY, "a", "b").reply("Done.")
    late = session_on(yard, 2).edit(PAY, "b", "c").edit(PAY, "c", "final").read(PAY).reply("Done.")
    reader = session_on(yard, 3).read(PAY).reply("Seen.")

    found = links(page("/files/", path=PAY))

    assert session_ids(found) == [late.id, early.id, reader.id]
    [edit] = load(rows(find_session(late.id)).filter(seq=found[0].rpartition("#e")[2]))
    assert edit.entry.tool.input["new_string"] == "final"


def test_part_of_a_path_lists_the_files_or_opens_the_only_one(yard, page, links):
    session = session_on(yard, 1).edit(PAY, "a", "b").edit(f"{SHOP}/tests/test_pay.py", "a", "b")

    assert links(page("/files/", path="PAY.py")) == [
        f"/files/?path={SHOP}/tests/test_pay.py",
        f"/files/?path={PAY}",
    ]
    assert session_ids(links(page("/files/", path="./src/pay"))) == [session.id]
    assert "No session touched" in page("/files/", path="%")


def test_an_edit_in_a_worktree_or_by_a_subagent_counts(yard, page, links):
    worktree = f"{SHOP}/.claude/worktrees/retry"
    child = session_on(yard, 1).subagent("Mend it").edit(PAY, "a", "b")
    elsewhere = session_on(yard, 2, worktree).edit(f"{worktree}/src/pay.py", "b", "c")
    session_on(yard, 3, "/home/dev/mill").edit("/home/dev/mill/src/pay.py", "a", "b")

    for path in (PAY, f"{worktree}/src/pay.py"):
        assert session_ids(links(page("/files/", path=path))) == [elsewhere.id, child.id]


def test_failed_and_copied_edits_do_not_count(yard, page, links):
    original = session_on(yard, 1).edit(PAY, "a", "b").reply("Done.")
    fork = Transcript(yard.home, SHOP, start=datetime(2026, 3, 2, tzinfo=UTC))
    fork.path.write_text(original.path.read_text().replace(original.id, fork.id))
    fork.prompt("Again").call("Edit", {"file_path": PAY, "old_string": "x", "new_string": "y"})
    fork.result("No such text", failed=True)

    assert session_ids(links(page("/files/", path=PAY))) == [original.id]


def test_a_long_list_has_pages(yard, page, links):
    session = session_on(yard, 1)
    for number in range(51):
        session.create(f"{SHOP}/{number}.txt", "text")

    assert 'href="?offset=50"' in page("/files/")
    assert links(page("/files/", offset=50)) == [f"/files/?path={SHOP}/0.txt"]


def test_the_list_takes_no_more_work_for_older_files_of_the_same_names(yard, indexed, client):
    def create_files(day, folder):
        session = session_on(yard, day)
        for number in range(51):
            session.create(f"{folder}/{number}.txt", "text")

    def steps():
        indexed()
        counted = []
        connection.ensure_connection()
        connection.connection.set_progress_handler(lambda: counted.append(1), 10)
        assert client.get("/files/").text.count("<a data-row") == 50
        connection.connection.set_progress_handler(None, 0)
        return len(counted)

    create_files(2, SHOP)
    create_files(1, f"{SHOP}/old")
    before = steps()
    for number in range(10):
        create_files(1, f"{SHOP}/old/{number}")

    assert 0 < steps() < 1.1 * before


def test_markup_in_a_path_stays_text(yard, page):
    session_on(yard, 1).create(f'{SHOP}/"><img src=x>', "text")
    for text in (page("/files/"), page("/files/", path='"><img src=x>')):
        assert "&lt;img src=x&gt;" in text
        assert "<img src=x>" not in text


def test_an_impossible_path_is_refused(indexed, client):
    indexed()
    assert client.get("/files/", {"path": "x" * 5000}).status_code == 413
