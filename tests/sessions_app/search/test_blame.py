import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.claude_store import Transcript
from tests.support.repositories import make_repository, write

TOTAL = "def total(order):\n    return sum(item.price for item in order)\n"
TAX = "\n\ndef tax(order, rate, rounding):\n    return rounding(total(order) * rate)\n"


class History:
    """Agents and a person at work on one repository, a minute apart."""

    def __init__(self, yard):
        self.yard, self.top = yard, make_repository(yard.home / "shop")
        self.time = datetime.now(UTC) - timedelta(days=1)
        self.git("commit", "--amend", "--reset-author", "-qm", "Start")

    def tick(self):
        self.time += timedelta(minutes=1)
        return self.time

    def git(self, *arguments, cwd=None):
        moment = self.tick().isoformat()
        dates = {"GIT_AUTHOR_DATE": moment, "GIT_COMMITTER_DATE": moment}
        command = ["git", *map(str, arguments)]
        return subprocess.check_output(
            command, cwd=cwd or self.top, env=os.environ | dates, text=True
        )

    def commit(self, cwd=None):
        self.git("add", "-A", cwd=cwd)
        return self.git("commit", "-m", "Change", cwd=cwd)

    def session(self, title, cwd=None):
        return Transcript(self.yard.home, cwd or self.top, start=self.tick()).prompt(title)

    def creates(self, title, name, text, cwd=None):
        write(cwd or self.top, name, text)
        return self.session(title, cwd).create((cwd or self.top) / name, text)

    def edits(self, title, name, old, new, cwd=None):
        self.types(name, old, new, cwd)
        return self.session(title, cwd).edit((cwd or self.top) / name, old, new)

    def types(self, name, old, new, cwd=None):
        file = (cwd or self.top) / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))

    def authors(self, name):
        """Each line's session by its title, with ? for a guess and - for none."""
        lines = self.yard.json("blame", name, cwd=self.top)
        return " ".join((line["title"] or "-") + "?" * line["guessed"] for line in lines)


@pytest.fixture
def history(yard):
    return History(yard)


def test_a_line_has_its_session_prompt_and_edit_before_and_after_the_commit(history):
    session = history.creates("A", "pay.py", TOTAL).reply("Done").prompt("Now add the tax")
    child = session.subagent("Write tax()", description="B")
    child.edit(history.top / "pay.py", "order)\n", f"order)\n{TAX}")
    write(history.top, "pay.py", f"# By hand\n{TOTAL}{TAX}")
    assert history.authors("pay.py") == "- A A B B B B"
    history.commit()

    [line] = history.yard.json("blame", "pay.py:7", cwd=history.top)

    assert (line["line"], line["prompt"], line["guessed"]) == (7, "Write tax()", False)
    assert line["commit"] == history.git("rev-parse", "HEAD").strip()
    assert line["url"] == f"/sessions/{line['session_id']}/?at=1#e1"
    assert line["root_id"] == history.yard.json("session", "show", session.id)["id"]


def test_lines_are_followed_through_a_worktree_a_rebase_a_squash_and_a_rename(history):
    history.creates("A", "pay.py", TOTAL)
    history.commit()
    worktree = history.top / ".worktrees/tax"
    write(history.top, ".git/info/exclude", ".worktrees")
    history.git("worktree", "add", "-qb", "tax", worktree)
    history.edits("B", "pay.py", "in order)\n", f"in order)\n{TAX}", cwd=worktree)
    history.commit(worktree)
    history.types("pay.py", "def total", "import decimal\ndef total")
    history.commit()
    history.git("rebase", "-q", "main", cwd=worktree)
    history.git("merge", "-q", "--squash", "tax")
    history.commit()
    history.git("worktree", "remove", worktree)
    history.git("mv", "pay.py", "billing.py")
    history.commit()

    assert history.authors("billing.py") == "- A A B B B B"


def test_a_formatter_takes_no_line_from_its_author(history):
    history.creates("A", "pay.py", TOTAL + TAX)
    history.commit()
    history.types("pay.py", "    return sum", "\treturn  sum")
    history.types(
        "pay.py", "(order, rate, rounding):", "(\n    order,\n    rate,\n    rounding,\n):"
    )
    history.commit()

    assert history.authors("pay.py") == "A A A A A? A? A? A? A? A"


def test_what_a_person_typed_has_no_session(history):
    history.creates("A", "pay.py", TOTAL + TAX)
    history.commit()
    history.types("pay.py", "* rate)\n", f"* rate * 2)\n\n\n{TOTAL}")
    history.session("Refused").call(
        "Edit", {"file_path": "pay.py", "old_string": "", "new_string": TOTAL}
    ).result("No", failed=True)
    assert history.authors("pay.py") == "A A A A A - - - - -"
    history.commit()

    history.creates("Later", "pay.py", (history.top / "pay.py").read_text() + "print(total([]))\n")

    assert history.authors("pay.py") == "A A A A A - - - - - Later"


def test_the_same_path_in_another_repository_is_not_this_file(history):
    history.creates("Other", "pay.py", TOTAL, cwd=make_repository(history.yard.home / "old/shop"))
    write(history.top, "pay.py", TOTAL)

    assert history.authors("pay.py") == "- -"


def test_a_checkout_that_is_gone_and_names_no_repository_gives_a_guess(history):
    gone = history.yard.home / "tax-branch"
    history.session("A", gone).create(gone / "pay.py", TOTAL).edit(gone / "pay.py", "", "import os")
    write(history.top, "pay.py", f"import os\n{TOTAL}")

    assert history.authors("pay.py") == "- A? A?"


def test_what_a_command_wrote_is_a_guess(history):
    history.session("A").bash(f"cat > pay.py <<'END'\n{TOTAL}END")
    history.session("Reader").bash("grep 'by_hand = True' pay.py")
    write(history.top, "pay.py", f"{TOTAL}by_hand = True\n")

    assert history.authors("pay.py") == "A? A? -"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.py", "does not exist"),
        ("logo.png", "binary"),
        ("../outside.txt", "not in a git repository"),
        ("README.md:4", "has 3 lines"),
        (".", "not a file"),
    ],
)
def test_what_cannot_be_blamed_is_refused_in_one_line(history, name, cause):
    write(history.top, "logo.png", "PNG\0")
    write(history.yard.home, "outside.txt")

    done = history.yard.run("blame", name, cwd=history.top, check=False)

    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_a_commit_leads_to_its_sessions_and_a_session_to_its_commits(history, indexed, client):
    history.creates("Writer", "pay.py", TOTAL)
    printed = history.commit()
    address = "https://git.example.test/shop/shop/pull/7"
    maker = (
        history.session("Maker").bash("git commit -m Change", printed).bash("gh pr create", address)
    )
    history.session("Onlooker").bash("cat notes", printed).bash("gh pr view", address)
    sha = history.git("rev-parse", "HEAD").strip()
    indexed()

    sessions = client.get(f"/api/commits/{sha}").json()["sessions"]

    assert [(s["title"], s["made_commit"]) for s in sessions] == [
        ("Maker", True),
        ("Writer", False),
    ]
    hits = client.get("/api/search", {"q": sha[:10]}).json()["hits"]
    assert [hit["title"] for hit in hits] == ["Maker", "Writer"]
    listed = client.get(f"/api/sessions/{maker.id}/commits").json()
    assert ([c["sha"] for c in listed["commits"]], listed["pull_requests"]) == (
        [sha[:7]],
        [address],
    )
    assert [client.get(f"/api/commits/{each}").status_code for each in ("0" * 40, "main")] == [
        404,
        400,
    ]
    assert "Writer" in client.get("/files/blame/", {"path": history.top / "pay.py"}).text
