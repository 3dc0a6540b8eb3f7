"""Claude Code's store: projects/<slug>/<session>.jsonl, with subagents beside or below."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sessions_app.core import processes, records
from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item
from sessions_app.core.status import Activity
from sessions_app.readers.base import (
    Fetched,
    OwningProcess,
    Problem,
    Source,
    UnreadableSource,
)
from sessions_app.readers.claude_code import content, conversation, saved_output
from sessions_app.readers.claude_code.state import ClaudeCodeState
from sessions_app.readers.fields import count, text
from sessions_app.readers.files import (
    FileReader,
    file_source,
    read_json,
    read_lines,
    read_optional_json,
    walk,
)
from sessions_app.readers.formats import anthropic
from sessions_app.readers.state import subagent_key

_AGENT_PREFIX = "agent-"
_META_SUFFIX = ".meta.json"
_IDENTIFYING_BYTES = 2**16
_SAVED_BYTES_PER_FETCH = 32 * 2**20
_ACTIVITIES = {"busy": Activity.WORKING, "waiting": Activity.NEEDS_YOU, "idle": Activity.IDLE}


class ClaudeCodeReader(FileReader[ClaudeCodeState]):
    version = 3 + anthropic.FORMAT_VERSION
    folders = ("projects",)
    process_folders = ("sessions",)
    state_type = ClaudeCodeState

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        if changed.name.endswith(_META_SUFFIX):
            changed = changed.with_name(changed.name.removesuffix(_META_SUFFIX) + ".jsonl")
        return super().locate(root, changed)

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        has_transcripts, unknown_file = False, None
        for found in walk(root / "projects"):
            if isinstance(found, Problem):
                yield found
            elif found.name.endswith(".jsonl"):
                has_transcripts = True
                yield from self.locate(root, found)
            elif not has_transcripts and _may_hold_sessions(found.relative_to(root)):
                unknown_file = found
        if unknown_file and not has_transcripts:
            yield Problem(str(unknown_file), "a format that this version does not know")

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        depth = len(root.parts)
        if path.suffix != ".jsonl" or path.parts[: depth + 1] != (*root.parts, "projects"):
            return None
        folders = path.parts[depth + 2 : -1]  # below the project's
        if not path.name.startswith(_AGENT_PREFIX):
            return None if folders else file_source(path, path.stem)
        if saved_output.FOLDER in folders:
            return None
        agent_id = path.stem.removeprefix(_AGENT_PREFIX)
        key = subagent_key(folders[0], agent_id) if folders and folders[0] != "subagents" else ""
        return file_source(path, key, agent_id, sidecars=[path.with_suffix(_META_SUFFIX)])

    def identify(self, source: Source) -> str:
        """A subagent file beside its session's names that session only in its records."""
        if source.key:
            return source.key
        fetched, has_messages = Fetched(more=True), False
        while fetched.more:
            fetched = read_lines(Path(source.path), fetched.cursor, _IDENTIFYING_BYTES)
            for record in filter(None, map(records.decode, fetched.lines)):
                if session := text(record.get("sessionId")):
                    return subagent_key(session, source.native_id)
                has_messages |= "message" in record
        return subagent_key("", source.native_id) if has_messages else ""

    def context(self, source: Source) -> Json:
        path = Path(source.path)
        if not path.name.startswith(_AGENT_PREFIX):
            return {}
        return {"meta": read_optional_json(path.with_suffix(_META_SUFFIX))}

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        fetched = super().fetch_records(source, cursor, budget)
        folder = _session_folder(source) / saved_output.FOLDER
        if not folder.is_dir():
            return fetched
        saved = [saved_output.referenced_files(line, folder) for line in fetched.lines]
        total = sum(saved_output.size(path) for files in saved for path, _ in files)
        if total > _SAVED_BYTES_PER_FETCH and len(fetched.lines) > 1:
            return self.fetch_records(source, cursor, budget // 2)
        lines, fetched.lines = fetched.lines, []
        for line, files in zip(lines, saved, strict=True):
            fetched.lines.append(line)
            for path, context in files:
                fetched.lines += saved_output.as_records(path, context)
        return fetched

    def entries(self, record: Json) -> list[Entry]:
        return content.entries(record)

    def digest(self, state: ClaudeCodeState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        return conversation.digest(state, record, entries)

    def finish(self, state: ClaudeCodeState) -> Iterable[Item]:
        return [conversation.facts(state)]

    def owning_processes(self, root: Path) -> Iterable[OwningProcess]:
        # The key files beside the pid files are never opened.
        for path in (root / "sessions").glob("[0-9]*.json"):
            if path.stem.isdecimal():
                with suppress(OSError, UnreadableSource):
                    yield from _owning_process(path)

    def reports_processes(self, root: Path) -> bool:
        return (root / "sessions").is_dir()


def _may_hold_sessions(path: Path) -> bool:
    """False for what Claude Code's clean-up leaves: indexes, notes and nested files."""
    is_leftover = path.name == "sessions-index.json" or path.suffix in ("", ".md")
    return len(path.parts) <= 3 and not is_leftover


def _session_folder(source: Source) -> Path:
    """Where the root session keeps its subagents and its large output."""
    path, session = Path(source.path), source.key.partition("/")[0]
    if not path.name.startswith(_AGENT_PREFIX):
        return path.with_suffix("")
    return next((folder for folder in path.parents if folder.name == session), path.with_suffix(""))


def _owning_process(path: Path) -> list[OwningProcess]:
    pid_file = read_json(path)
    pid, session = pid_file.get("pid", int(path.stem)), text(pid_file.get("sessionId"))
    started = processes.start_time(pid, pid_file.get("procStart"), path.stat().st_mtime)
    if not session or not count(pid):
        return []
    if started is None:
        evidence = f"process {pid} has exited"
        return [OwningProcess(key=session, pid=pid, started=0, evidence=evidence, alive=False)]
    status = text(pid_file.get("status"))
    evidence = f"process {pid} alive" + (
        f", and says it is {status}" if status in _ACTIVITIES else ""
    )
    activity = _ACTIVITIES.get(status)
    return [
        OwningProcess(key=session, pid=pid, started=started, activity=activity, evidence=evidence)
    ]
