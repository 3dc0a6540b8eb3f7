"""Measure how often `sessionyard blame` is right, in a repository that the real agents built.

They write functions of Python's standard library with their own tools, between a scripted person's
edits, reformatting, renames, rebases and squash merges. Needs the agents in .agents.
"""

import argparse
import ast
import json
import random
import sysconfig
import threading
from collections import Counter
from pathlib import Path

from benchmarks import machine
from benchmarks.store.calls import Json
from benchmarks.workload import log
from tests.support.agent_env import agent_env
from tests.support.model_server import ModelServer
from tests.support.real_agents import AGENTS, PROGRAMS, RealAgents
from tests.support.repositories import git
from tests.support.yard import Yard

END = "# end of the file"
UNASKED = {
    "claude-code": ["--permission-mode", "acceptEdits"],
    "opencode": [],
    "codex": ["--sandbox", "danger-full-access"],
    "qwen-code": ["--approval-mode", "yolo"],
    "gemini-cli": ["--approval-mode", "yolo", "--skip-trust"],
}
Line = tuple[str, str | None]  # its text, and the session that wrote it


def ask(yard: Yard, *arguments: object) -> list[Json]:
    return json.loads(yard.run_process(*arguments, "--json").stdout)


def functions(rng: random.Random) -> list[list[str]]:
    found = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-m]*.py")):
        lines = path.read_text().split("\n")
        for node in ast.parse("\n".join(lines)).body:
            body = lines[node.lineno - 1 : node.end_lineno]
            is_plain = all(line.isascii() and not set(line) & set('\\"$@') for line in body)
            if isinstance(node, ast.FunctionDef) and 3 < len(body) < 30 and is_plain:
                found.append([*body, "", ""])
    return rng.sample(found, len(found))


def edit_steps(agent: str, file: Path, old: str, new: str) -> list[str]:
    def call(name: str, **arguments: str) -> str:
        return f"CALL {name} {json.dumps(arguments)}"

    if agent == "codex":
        added = "".join(f"+{line}\n" for line in new.split("\n"))
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n{added}*** End Patch"
        return [call("exec", input=f"text(await tools.apply_patch({json.dumps(patch)}));")]
    if agent == "opencode":
        return [
            call("read", filePath=str(file)),
            call("edit", filePath=str(file), oldString=old, newString=new),
        ]
    read, edit = {"claude-code": ("Read", "Edit"), "qwen-code": ("read_file", "edit")}.get(
        agent, ("read_file", "replace")
    )
    more = {"instruction": "Edit"} if agent == "gemini-cli" else {}
    return [
        call(read, file_path=str(file)),
        call(edit, file_path=str(file), old_string=old, new_string=new, **more),
    ]


class Project:
    def __init__(self, agents: RealAgents, rng: random.Random) -> None:
        self.agents, self.top, self.rng = agents, agents.repository, rng
        self.unused = functions(rng)
        self.files: dict[str, list[Line]] = {f"part{n}.py": [(END, None)] for n in range(3)}
        for name in self.files:
            self.person_edits(name)
        self.commit(self.top)

    def save(self, name: str, lines: list[Line]) -> None:
        self.files[name] = lines
        (self.top / name).write_text("".join(f"{text}\n" for text, _ in lines))

    def commit(self, checkout: Path) -> None:
        git(checkout, "add", "-A")
        git(checkout, "commit", "-q", "--allow-empty", "-m", "Change")

    def changeable_line(self, lines: list[Line]) -> int:
        whole = "\n".join(text for text, _ in lines)
        unique = [
            n
            for n, (text, _) in enumerate(lines[:-1])
            if len(text) > 20 and whole.count(text.strip()) == 1
        ]
        return self.rng.choice(unique)

    def person_edits(self, name: str) -> None:
        """Add a function, change a line, and copy another."""
        lines = self.files[name]
        lines[-1:-1] = [(text, None) for text in self.unused.pop()]
        changed = self.changeable_line(lines)
        lines[changed] = (f"{lines[changed][0]}  # see {self.rng.randrange(999)}", None)
        lines.insert(-2, (lines[self.changeable_line(lines)][0], None))
        self.save(name, lines)

    def agent_edits(self, agent: str, name: str, checkout: Path) -> None:
        """Change a line, and add two functions."""
        lines, file = self.files[name], checkout / name
        changed, added = self.changeable_line(lines), [*self.unused.pop(), *self.unused.pop()]
        old = lines[changed][0]
        new = f"{old}  # checked {self.rng.randrange(999)}"
        steps = [
            *edit_steps(agent, file, old, new),
            *edit_steps(agent, file, END, "\n".join([*added, END])),
        ]
        before = self.session_ids()
        self.agents.run_cli(agent, "\n".join(steps), *UNASKED[agent], cwd=checkout)
        [session] = self.session_ids() - before
        lines[changed] = (new, session)
        lines[-1:-1] = [(text, session) for text in added]
        assert file.read_text().split("\n")[:-1] == [text for text, _ in lines], (
            f"{agent} wrote something else"
        )

    def session_ids(self) -> set[str]:
        return {each["id"] for each in ask(self.agents.yard, "session", "list")}

    def on_a_branch(self, agent: str, name: str, number: int) -> None:
        worktree = self.top.with_name(f"branch{number}")
        git(self.top, "worktree", "add", "-qb", worktree.name, str(worktree))
        self.agent_edits(agent, name, worktree)
        self.commit(worktree)
        self.person_edits(next(other for other in self.files if other != name))
        self.commit(self.top)
        git(worktree, "rebase", "-q", "main")
        git(self.top, "merge", "-q", self.rng.choice(("--squash", "--ff-only")), worktree.name)
        git(self.top, "worktree", "remove", str(worktree))

    def play(self, number: int) -> None:
        agent, name = AGENTS[number % len(AGENTS)], self.rng.choice(sorted(self.files))
        log(f"{number}: {agent}")
        self.commit(self.top)
        if number % 2:
            self.on_a_branch(agent, name, number)
        else:
            self.agent_edits(agent, name, self.top)
            self.person_edits(name)
        if number % 4 == 1:
            self.commit(self.top)
            self.save(
                name,
                [
                    (text.replace("    ", "  ").replace(", ", ","), by)
                    for text, by in self.files[name]
                ],
            )
        elif number % 4 == 3:
            self.commit(self.top)
            git(self.top, "mv", name, f"moved{number}.py")
            self.files[f"moved{number}.py"] = self.files.pop(name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.blame", description=__doc__)
    parser.add_argument("--sessions", type=int, default=15)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    machine.isolate_network()
    counts: Counter[str] = Counter()
    with machine.scratch_home() as folder, ModelServer() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yard = Yard(folder)
        yard.env |= agent_env(yard.home, model.url) | {"PATH": f"{PROGRAMS}:{yard.env['PATH']}"}
        project = Project(RealAgents(yard, model), random.Random(options.seed))
        for number in range(options.sessions):
            project.play(number)
        for name, lines in project.files.items():
            for (text, author), found in zip(
                lines, ask(yard, "blame", project.top / name), strict=True
            ):
                counts["lines"] += 1
                counts["by agents"] += bool(author)
                counts["attributed"] += bool(found["session_id"])
                counts["right"] += bool(author) and found["session_id"] == author
                counts["guesses"] += found["guessed"]
                if found["session_id"] != author:
                    log(
                        f"{name}:{found['line']} is {author}'s, not {found['session_id']}'s: {text}"
                    )
    print(dict(counts))
    print(f"Attributions that are right: {counts['right'] / counts['attributed']:.1%} (target 99%)")
    print(f"Agents' lines attributed: {counts['right'] / counts['by agents']:.1%} (target 90%)")


if __name__ == "__main__":
    main()
