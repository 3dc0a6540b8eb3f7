"""Classify a tool call and extract its subject and edits, for every agent's tool names."""

import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from sessions_app.core import records
from sessions_app.core.entries import Entry, FileEdit, Json, Kind, PlanStep, Tool, ToolKind

# Names are matched in lower case.
_NAMES: dict[ToolKind, str] = {
    "command": "bash powershell shell shell_command local_shell exec_command container.exec "
    "run_shell_command run_terminal_cmd",
    "read": "read notebookread read_file read_many_files view_image",
    "edit": "edit multiedit multi_edit notebookedit notebook_edit replace edit_file write "
    "write_file file_edit patch apply_patch delete delete_file",
    "search": "grep glob ls list list_dir list_directory grep_search grep_files file_search "
    "search_file_content codesearch",
    "fetch": "webfetch web_fetch websearch web_search google_web_search",
    "plan": "todowrite todo_write write_todos update_plan",
    "subagent": "task agent subagent spawn_agent invoke_agent delegate_to_agent delegate_task",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_CREATING = ("write", "write_file")
_DELETING = ("delete", "delete_file")

# The spellings of an argument; the first that is present counts.
_PATH = ("file_path", "filePath", "absolute_path", "notebook_path", "target_file", "path")
_OLD = ("old_string", "oldString", "old_text", "oldText")
_NEW = ("new_string", "newString", "new_text", "newText", "new_source", "code_edit", "content")
_PATCH = ("patchText", "patch", "input")
_SUBJECTS: dict[ToolKind, tuple[str, ...]] = {
    "command": ("command", "cmd", "input"),
    "read": _PATH,
    "edit": _PATH,
    "search": ("pattern", "query", "dir_path", *_PATH),
    "fetch": ("url", "query", "prompt"),
    "plan": ("explanation",),
    "subagent": ("description", "task_name", "prompt", "message", "objective", "agent_name"),
    "other": ("description", "subject", "query", "command", "url", *_PATH, "skill", "name"),
}
_STEP_STATES = {
    "": "pending",
    "not-started": "pending",
    "todo": "pending",
    "in-progress": "in_progress",
}
_SUBJECT_LENGTH = 200  # of a subject that is prose; commands and paths stay whole
_MAX_INPUT_DEPTH = 32

_PATCH_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_PATCH_MOVE = re.compile(r"^\*\*\* Move to: (.+)$", re.MULTILINE)
_PATCH_COMMAND = re.compile(r"\s*(cd [^\n]{1,500}?&&\s*)?apply_?patch\b")
_SHELLS = ("sh", "bash", "zsh", "dash")


class ToolNames(NamedTuple):
    """One agent's own names, each with the usual one above that it stands for.

    It belongs to a reader, so a change to it is covered by that reader's version.
    """

    tools: Mapping[str, str] = {}  # in lower case, such as {"execute_command": "bash"}
    arguments: Mapping[str, str] = {}  # such as {"old_str": "old_string"}


def call(
    name: str,
    arguments: object,
    call_id: str = "",
    time: int | None = None,
    names: ToolNames | None = None,
) -> Entry:
    """A call's entry. Arguments are an object, its JSON text, or free text such as a patch."""
    tool, changes = describe(name, arguments, names)
    return Entry(Kind.CALL, time=time, call_id=call_id, tool=tool, changes=changes)


def describe(
    name: str, arguments: object, names: ToolNames | None = None
) -> tuple[Tool, list[FileEdit]]:
    written = _limit_depth(arguments if isinstance(arguments, dict) else _as_object(arguments))
    given, plain_name = written, name.lower()
    if names:
        given = _renamed(written, names.arguments)
        plain_name = names.tools.get(plain_name, plain_name)
    kind = _KINDS.get(plain_name) or _KINDS.get(_delegation_name(plain_name), "other")
    tool = Tool(name, kind, _first_text(given, _SUBJECTS[kind]), written)
    changes: list[FileEdit] = []
    if kind == "command":
        tool.subject = tool.subject or command_line(given.get("command") or given.get("cmd"))
        if _PATCH_COMMAND.match(tool.subject):
            changes = patch_changes(tool.subject)
    elif kind == "read":
        tool.paths = [tool.subject] if tool.subject else _texts(given, ("paths", "include"))
        tool.subject = ", ".join(tool.paths)
    elif kind == "edit":
        changes = _changes(plain_name, tool.subject, given)
        tool.subject = tool.subject or ", ".join(change.path for change in changes)
    elif kind == "plan":
        tool.steps = _steps(given.get("todos") or given.get("plan"))
        tool.subject = tool.subject or progress(tool.steps)
    elif kind in ("subagent", "other"):
        prose = tool.subject or _first_text(given, tuple(given))
        tool.subject = prose.strip().partition("\n")[0][:_SUBJECT_LENGTH]
    return tool, changes


def command_line(command: object) -> str:
    """A command as one would type it, from its text or its argument list."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = [str(word) for word in command]
    if len(words) == 3 and words[0].rpartition("/")[2] in _SHELLS and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words)


def patch_changes(text: str) -> list[FileEdit]:
    """The files of an apply_patch text ("*** Begin Patch")."""
    _, *sections = _PATCH_FILE.split(text.replace("\r\n", "\n").partition("\n*** End Patch")[0])
    changes = []
    for action, path, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        lines = [line for line in body.strip("\n").split("\n") if not line.startswith("*** ")]
        if action == "Add":
            content = "".join(f"{line[1:]}\n" for line in lines if line.startswith("+"))
            changes.append(FileEdit(path.strip(), new=content, action="create"))
        elif action == "Delete":
            changes.append(FileEdit(path.strip(), action="delete"))
        else:
            moved = _PATCH_MOVE.search(body)
            # The first hunk may come without its header.
            header = [] if not any(lines) or lines[0].startswith("@@") else ["@@"]
            changes.append(
                FileEdit((moved[1] if moved else path).strip(), patch="\n".join(header + lines))
            )
    return changes


def _limit_depth(value: Any, depth: int = 0) -> Any:
    """Replace deeply nested values with a note, so that pages and exports can recurse safely."""
    if not isinstance(value, (dict, list)):
        return value
    if depth == _MAX_INPUT_DEPTH:
        return records.TOO_DEEP
    if isinstance(value, list):
        return [_limit_depth(member, depth + 1) for member in value]
    return {name: _limit_depth(member, depth + 1) for name, member in value.items()}


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {names.get(name, name): _renamed(member, names) for name, member in value.items()}
    return [_renamed(member, names) for member in value] if isinstance(value, list) else value


def _as_object(arguments: object) -> Json:
    if isinstance(arguments, str) and (parsed := records.decode(arguments.encode())) is not None:
        return parsed
    return {"input": arguments} if arguments else {}


def _delegation_name(name: str) -> str:
    """Every agent puts its own prefix before an MCP tool's name."""
    return "delegate_task" if name.endswith("delegate_task") else ""


def _first_text(arguments: Json, names: tuple[str, ...]) -> str:
    for name in names:
        value = arguments.get(name)
        if value and isinstance(value, str):
            return value
    return ""


def _texts(arguments: Json, names: tuple[str, ...]) -> list[str]:
    lists = (value for name in names if isinstance(value := arguments.get(name), list))
    return [member for members in lists for member in members if isinstance(member, str)]


def _changes(name: str, path: str, arguments: Json) -> list[FileEdit]:
    if not path:
        return patch_changes(_first_text(arguments, _PATCH))
    if name in _DELETING:
        return [FileEdit(path, action="delete")]
    if name in _CREATING:
        return [FileEdit(path, new=_first_text(arguments, _NEW), action="create")]
    edits = arguments.get("edits")
    return [
        FileEdit(path, _first_text(edit, _OLD), _first_text(edit, _NEW))
        for edit in (edits if isinstance(edits, list) else [arguments])
        if isinstance(edit, dict)
    ]


def _steps(items: object) -> list[PlanStep]:
    return [
        PlanStep(
            _first_text(item, ("content", "step", "description", "text")),
            _STEP_STATES.get(state := _first_text(item, ("status",)), state),
        )
        for item in (items if isinstance(items, list) else [])
        if isinstance(item, dict)
    ]


def progress(steps: list[PlanStep]) -> str:
    done = sum(step.status == "completed" for step in steps)
    return f"{done} of {len(steps)} done" if steps else ""
