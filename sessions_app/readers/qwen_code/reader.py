"""Qwen Code's store: projects/<slug>/chats and subagents, and once Gemini CLI's layout."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from sessions_app.core import processes
from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Item
from sessions_app.readers.base import CONTEXT, Fetched, OwningProcess, Problem, Source
from sessions_app.readers.fields import mapping, text
from sessions_app.readers.files import FileReader, file_source, read_optional_json
from sessions_app.readers.formats.gemini import FORMAT_VERSION, chats, replay
from sessions_app.readers.formats.gemini import content as chat_content
from sessions_app.readers.qwen_code import content, conversation
from sessions_app.readers.qwen_code.conversation import QwenCodeState
from sessions_app.readers.state import subagent_key

_AGENT_PREFIX = "agent-"
_META_SUFFIX = ".meta.json"
_META_FIELDS = (
    "agentType",
    "description",
    "parentAgentId",
    "toolUseId",
    "status",
    "model",
    "lastUpdatedAt",
)


class PidFile(msgspec.Struct, rename="camel"):
    """Only these fields are decoded: the file also holds a token."""

    pid: int
    session_id: str
    proc_start: str | int | None = None
    kind: str = ""


class QwenCodeReader(FileReader[QwenCodeState]):
    version = 2 + FORMAT_VERSION
    folders = ("projects", "tmp")
    process_folders = ("sessions",)

    def transcript_folders(self, root: Path) -> list[Path]:
        return [root / "projects", *chats.folders(root)]

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        match path.parts[len(root.parts) :]:
            case ("projects", _, "chats", name) | ("projects", _, "chats", "archive", name):
                if name.startswith(".") or "." in path.stem or path.is_dir():
                    return None  # a sidecar, such as <id>.ledger.jsonl
                if path.suffix in (".lock", ".tmp"):
                    return None
                if path.suffix != ".jsonl":
                    return Problem(str(path), "not a chat in a known format")
                return file_source(path, path.stem)
            case ("projects", _, "subagents", session, name) if name.startswith(_AGENT_PREFIX):
                if name.endswith(_META_SUFFIX):
                    path = path.with_name(name.removesuffix(_META_SUFFIX) + ".jsonl")
                if path.suffix != ".jsonl":
                    return None
                agent_id = path.stem.removeprefix(_AGENT_PREFIX)
                key = subagent_key(session, agent_id)
                return file_source(path, key, agent_id, sidecars=[path.with_suffix(_META_SUFFIX)])
        return chats.source_at(root, path)

    def identify(self, source: Source) -> str:
        return chats.identify(source)

    def context(self, source: Source) -> Json:
        path = Path(source.path)
        if path.name.startswith(_AGENT_PREFIX):
            return {"meta": _meta(path)}
        if path.stem != source.key:
            return chats.context(source)
        project = path.parents[2 if path.parent.name == "archive" else 1]
        files = sorted((project / "subagents" / source.key).glob(f"{_AGENT_PREFIX}*.jsonl"))
        tasks = [meta.get("toolUseId") or meta.get("description", "") for meta in map(_meta, files)]
        return {"subagents": [{"task": task} for task in tasks]} if tasks else {}

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        return chats.fetch(source, cursor, budget)

    def entries(self, record: Json) -> list[Entry]:
        return (
            chat_content.entries(record) if _is_gemini_format(record) else content.entries(record)
        )

    def start(self, key: str) -> QwenCodeState:
        return QwenCodeState(key, chat=replay.ChatState(key))

    def digest(self, state: QwenCodeState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        if CONTEXT in record:
            yield from conversation.sidecars(state, mapping(record[CONTEXT]))
        if CONTEXT in record or _is_gemini_format(record):
            yield from replay.digest(state.chat, record, entries)
        else:
            yield from conversation.digest(state, record, entries)

    def finish(self, state: QwenCodeState) -> Iterable[Item]:
        return [conversation.facts(state)]

    def owning_processes(self, root: Path) -> Iterable[OwningProcess]:
        pid_files = list(_pid_files(root / "sessions"))
        sessions_served = Counter(pid_file.pid for pid_file, started in pid_files if started)
        for pid_file, started in pid_files:
            yield OwningProcess(
                key=pid_file.session_id,
                pid=pid_file.pid,
                started=started or 0,
                evidence=f"process {pid_file.pid} {'alive' if started else 'has exited'}",
                exclusive=sessions_served[pid_file.pid] == 1 and pid_file.kind != "serve",
                alive=started is not None,
            )


def _is_gemini_format(record: Json) -> bool:
    return "uuid" not in record and ("id" in record or "type" not in record)


def _meta(transcript: Path) -> dict[str, str]:
    """Keep only the session's fields: the sidecar also holds the agent's settings."""
    meta = read_optional_json(transcript.with_suffix(_META_SUFFIX))
    meta.setdefault("model", mapping(meta.get("persistedCliFlags")).get("model"))
    return {name: value for name in _META_FIELDS if (value := text(meta.get(name)))}


def _pid_files(folder: Path) -> Iterator[tuple[PidFile, float | None]]:
    """Each with its process's start time, if that is still running."""
    for path in filter(Path.is_file, folder.glob("[0-9]*.json")):
        with suppress(OSError, ValueError, RecursionError):
            pid_file = msgspec.json.decode(path.read_bytes(), type=PidFile)
            yield (
                pid_file,
                processes.start_time(pid_file.pid, pid_file.proc_start, path.stat().st_mtime),
            )
