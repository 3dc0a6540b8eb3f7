"""Invented tool calls with their outcomes, as Claude Code records them."""

from dataclasses import dataclass
from typing import Any

from benchmarks.store.text import CODE_LINES, COMMANDS, LOG_LINES, PATH_LINES, Faker

Json = dict[str, Any]

TOOL_WEIGHTS = {"Read": 32, "Bash": 32, "Edit": 15, "Grep": 11, "Glob": 5, "Write": 5}


@dataclass
class Call:
    """A tool call and its outcome."""

    name: str
    arguments: Json
    output: str | list[Json] = ""
    detail: Json | str = ""  # stored as toolUseResult
    failed: bool = False


def source_path(fake: Faker, cwd: str) -> str:
    return f"{cwd}/{fake.lines(PATH_LINES, 1)}"


def read_call(fake: Faker, cwd: str, text: str) -> Call:
    path, rows = source_path(fake, cwd), text.split("\n")
    numbered = "\n".join([f"{number}\t{row}" for number, row in enumerate(rows, 1)])
    file = {
        "filePath": path,
        "content": text,
        "numLines": len(rows),
        "startLine": 1,
        "totalLines": len(rows),
    }
    return Call("Read", {"file_path": path}, numbered, {"type": "text", "file": file})


def bash_call(fake: Faker, command: str, output: str) -> Call:
    arguments = {"command": command, "description": fake.fill("Check %s %s")}
    detail = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    return Call("Bash", arguments, output, detail)


def edit_call(fake: Faker, cwd: str) -> Call:
    path = source_path(fake, cwd)
    old, new = (fake.lines(CODE_LINES[:-1], fake.size(5, 0.8, 60)) for _ in range(2))
    removed = ["-" + row for row in old.split("\n")]
    added = ["+" + row for row in new.split("\n")]
    hunk = {
        "oldStart": 1,
        "oldLines": len(removed),
        "newStart": 1,
        "newLines": len(added),
        "lines": removed + added,
    }
    detail = {
        "filePath": path,
        "oldString": old,
        "newString": new,
        "originalFile": f"{old}\n{fake.lines(CODE_LINES, fake.size(90, 0.9, 1500))}",
        "structuredPatch": [hunk],
        "userModified": False,
        "replaceAll": False,
    }
    arguments = {"file_path": path, "old_string": old, "new_string": new}
    return Call("Edit", arguments, f"The file {path} has been updated.", detail)


def random_call(fake: Faker, cwd: str) -> Call:
    name = fake.rng.choices(list(TOOL_WEIGHTS), list(TOOL_WEIGHTS.values()))[0]
    if name == "Read":
        return read_call(fake, cwd, fake.lines(CODE_LINES, fake.size(80, 1.0, 2000)))
    if name == "Edit":
        return edit_call(fake, cwd)
    if name == "Bash":
        output = fake.lines(LOG_LINES, fake.size(12, 1.4, 450))
        call = bash_call(fake, fake.lines(COMMANDS, 1), output)
        if fake.rng.random() < 0.1:
            error = f"Exit code 1\n{output}"
            return Call(name, call.arguments, error, f"Error: {error}", failed=True)
        return call
    if name == "Write":
        path, text = source_path(fake, cwd), fake.lines(CODE_LINES, fake.size(50, 0.8, 600))
        detail = {"type": "create", "filePath": path, "content": text, "structuredPatch": []}
        return Call(name, {"file_path": path, "content": text}, f"Created {path}", detail)
    count = fake.size(10, 1.0, 100)
    found = fake.lines(PATH_LINES, count)
    pattern = fake.fill("%s" if name == "Grep" else "**/*%s*")
    listing = {"filenames": found.split("\n"), "numFiles": count}
    return Call(name, {"pattern": pattern}, found, listing)
