import re
from pathlib import Path

import pytest

from tests.support.claude_store import Transcript
from tests.support.repositories import commit_file, write
from tests.support.yard import until

LINES = "".join(f"line {number}\n" for number in range(1, 101))


@pytest.fixture
def task(scripted, repository):
    commit_file(repository, "src/long.py", LINES)
    prompt = "RUN sed -i 's/^line 50$/line fifty/' src/long.py\nWRITE new.txt hello\nSAY Done"
    return scripted.wait(scripted.start(prompt), "completed")


def post(driver, task, route, **fields):
    address = f"/sessions/{task['id']}/changes/{route}/"
    response = driver.server.http.post(address, data=fields)
    assert response.status_code == 204, response.text


def diff(driver, task, path, **options):
    address = f"/sessions/{task['id']}/changes/file/"
    return driver.server.http.get(address, params={"path": path} | options)


def shown_lines(response):
    return re.findall(r'data-place="(\w+:\d+)"', response.text)


def test_comments_reach_the_agent_as_one_message(scripted, task):
    comments = [
        {"path": "src/long.py", "line": 50, "text": "Keep the digits"},
        {"path": "new.txt", "line": 1, "text": "Say <b>more</b>"},
    ]

    scripted.act(task["id"], "review", comments=comments)

    [message] = until(lambda: scripted.texts(task["id"], "prompt")[1:])
    assert "`src/long.py:50`\n> line fifty\n\nKeep the digits" in message
    assert "`new.txt:1`\n> hello\n\nSay <b>more</b>" in message


def test_a_bad_comment_is_refused_and_nothing_is_sent(scripted, task):
    good = {"path": "new.txt", "line": 1, "text": "Fine"}
    for wrong, cause in [
        ({"path": "../../../etc/passwd"}, "no file"),
        ({"path": "/etc/passwd"}, "no file"),
        ({"path": "missing.txt"}, "no file"),
        ({"path": "a\0b"}, "no file"),
        ({"line": 2}, "has 1 line"),
        ({"line": 0}, "line"),
        ({"text": " "}, "empty"),
    ]:
        assert (
            cause in scripted.act(task["id"], "review", 400, comments=[good, good | wrong])["error"]
        )

    assert "no comments" in scripted.act(task["id"], "review", 400, comments=[])["error"]
    assert len(scripted.texts(task["id"], "prompt")) == 1


def test_a_saved_comment_survives_a_restart_and_follows_its_line(scripted, task):
    place = {"path": "src/long.py", "side": "new", "line": 50, "quote": "line fifty"}
    post(scripted, task, "comments", text="Keep the digits", **place)
    file = Path(task["cwd"], "src/long.py")
    file.write_text("first\nsecond\n" + file.read_text())
    scripted.restart()

    scripted.act(task["id"], "review")

    [message] = until(lambda: scripted.texts(task["id"], "prompt")[1:])
    assert "`src/long.py:52`" in message
    assert "no comments" in scripted.act(task["id"], "review", 400)["error"]


def test_a_diff_shows_three_lines_of_context_and_more_on_request(scripted, task):
    around = ["new:47", "new:48", "new:49", "old:50", "new:50", "new:51", "new:52", "new:53"]
    response = diff(scripted, task, "src/long.py")

    assert shown_lines(response) == around
    assert "<mark>fifty</mark>" in response.text
    assert shown_lines(diff(scripted, task, "src/long.py", open="45-46,")) == [
        "new:45",
        "new:46",
        *around,
    ]


def test_only_files_of_the_repository_can_be_read(scripted, repository, task):
    top = Path(task["cwd"])
    write(top, ".gitignore", ".env\n")
    write(top, ".env", "SECRET=1")
    write(scripted.yard.home, "outside.txt", "private words")
    (top / "link").symlink_to(scripted.yard.home / "outside.txt")

    for path in (
        ".env",
        "../../../../outside.txt",
        str(scripted.yard.home / "outside.txt"),
        ".git",
    ):
        assert diff(scripted, task, path).status_code == 400
    scripted.server.http.get(f"/sessions/{task['id']}/changes/")
    linked = diff(scripted, task, "link")
    assert "outside.txt" in linked.text and "private words" not in linked.text


def test_since_the_last_look_shows_only_later_changes(scripted, task):
    page = f"/sessions/{task['id']}/changes/"
    post(scripted, task, "look")
    file = Path(task["cwd"], "src/long.py")
    file.write_text(file.read_text().replace("line 90\n", "line ninety\n"))

    since = re.search(r"since=(\d+)", scripted.server.http.get(page).text)[1]

    listed = scripted.server.http.get(page, params={"since": since}).text
    assert re.findall(r'data-path="(.*?)"', listed) == ["src/long.py"]
    assert [
        p for p in shown_lines(diff(scripted, task, "src/long.py", since=since)) if "old" in p
    ] == ["old:90"]


def test_a_terminal_session_shows_its_checkout_and_what_may_not_be_its_own(scripted, repository):
    session = Transcript(scripted.yard.home, repository).prompt("Edit")
    session.edit(repository / "README.md", "two", "second").bash("echo made > shell.txt").reply(
        "Done"
    )
    write(repository, "README.md", "one\nsecond\nthree\n")
    write(repository, "shell.txt", "made\n")
    write(repository, "theirs.txt", "x\n")
    Transcript(scripted.yard.home, repository).prompt("Other work").create(
        repository / "theirs.txt", "x\n"
    )
    server = scripted.serve()
    until(lambda: len(server.sessions()) == 2)

    files = server.get(f"/api/sessions/{session.id}/changes")["files"]

    assert {file["path"]: file["doubt"] for file in files} == {
        "README.md": None,
        "shell.txt": "No edit of this session names it. A command or someone else changed it.",
        "theirs.txt": "Edited by the session “Other work”.",
    }
    shown = server.session(session.id)
    assert re.search(r'\?at=1#e1".*?Edit at', diff(scripted, shown, "README.md").text, re.DOTALL)
    assert re.search(
        r'\?at=3#e3".*?probably\s+Bash', diff(scripted, shown, "shell.txt").text, re.DOTALL
    )
