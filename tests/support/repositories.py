"""Real git repositories for tasks to work in, with a bare remote and a stand-in for gh."""

import json
import subprocess
import sys

GH = """\
#!{python}
import json, os, pathlib, sys

log = pathlib.Path({log!r})
calls = [json.loads(line) for line in log.read_text().splitlines()]
if sys.argv[1:3] == ["pr", "comment"]:
    log.with_name("comment.json").write_text(json.dumps([sys.argv[3], sys.stdin.read()]))
    sys.exit(print(f"{{sys.argv[3]}}#comment"))
assert sys.argv[1:3] == ["pr", "create"]
options = dict(argument[2:].split("=", 1) for argument in sys.argv[3:])
for call in calls:
    if call["head"] == options["head"]:
        sys.exit(f"a pull request for branch {{call['head']}} already exists:\\n{{call['url']}}")
url = f"https://git.example.test/shop/shop/pull/{{len(calls) + 1}}"
with log.open("a") as file:
    call = options | {{"cwd": os.getcwd(), "body": sys.stdin.read(), "url": url}}
    print(json.dumps(call), file=file)
print(url)
"""


def git(directory, *arguments):
    done = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_file(directory, name, text):
    write(directory, name, text)
    git(directory, "add", "--", name)
    git(directory, "commit", "-qm", f"Write {name}")


def write(directory, name, text="text"):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text(text)


def write_script(path, body):
    write(path.parent, path.name, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def standing(repository):
    """What a refused action must leave as it was."""
    return (
        git(repository, "for-each-ref"),
        git(repository, "status"),
        git(repository, "worktree", "list"),
        (repository / "README.md").read_text(),
    )


def make_repository(path):
    """A repository with one commit on main."""
    path.mkdir(parents=True)
    git(path, "init", "-qb", "main")
    git(path, "config", "user.name", "dev")
    git(path, "config", "user.email", "dev@example.test")
    commit_file(path, "README.md", "one\ntwo\nthree\n")
    return path.resolve()


def add_remote(repository):
    """A bare repository beside it, as its origin."""
    remote = repository.with_name(f"{repository.name}.git")
    git(repository, "clone", "-q", "--bare", ".", str(remote))
    git(repository, "remote", "add", "origin", str(remote))
    git(repository, "fetch", "-q", "origin")
    return remote


def install_gh(folder):
    """Put a stand-in gh in the folder. The returned function lists the pull requests it opened."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "gh.jsonl"
    log.touch()
    (folder / "gh").write_text(GH.format(python=sys.executable, log=str(log)))
    (folder / "gh").chmod(0o755)
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def check_tasks_land_apart(driver, ids):
    """`ids` holds tasks by name. Each has written NAME.txt, and ends by saying "NAME done"."""
    repository = driver.project
    remote, pull_requests = add_remote(repository), install_gh(driver.yard.bin)
    tasks = {name: driver.wait(each, "completed") for name, each in ids.items()}

    for name, task in ids.items():
        assert driver.server.get(f"/api/sessions/{task}/changes")["uncommitted"] == [f"{name}.txt"]
        driver.act(task, "commit", message=f"Add {name}")
        driver.act(task, "pull-request")

    for (name, task), opened in zip(tasks.items(), pull_requests(), strict=True):
        assert git(remote, "diff", "--name-only", "main", task["branch"]) == f"{name}.txt"
        assert git(remote, "log", "--format=%s", f"main..{task['branch']}") == f"Add {name}"
        assert (opened["cwd"], opened["head"]) == (task["cwd"], task["branch"])
        assert opened["base"] == "main"
        assert [each for each in ids if f"{each} done" in opened["body"]] == [name]
    assert git(repository, "status", "--porcelain") == ""
    assert git(repository, "rev-list", "--count", "main") == "1"
