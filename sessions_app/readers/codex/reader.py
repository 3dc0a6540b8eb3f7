"""Codex's store: sessions/YYYY/MM/DD/rollout-<time>-<thread>.jsonl, and archived_sessions."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
from msgspec.structs import replace

from sessions_app.core import processes, records
from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Facts, Item
from sessions_app.readers.base import Fetched, OwningProcess, Problem, Source
from sessions_app.readers.codex import content, conversation, names
from sessions_app.readers.codex.conversation import CodexState
from sessions_app.readers.fields import mapping, objects, text
from sessions_app.readers.files import (
    FileReader,
    file_source,
    read_document,
    read_json,
    read_lines,
    walk,
)
from sessions_app.readers.formats import openai

_FOLDERS = ("sessions", "archived_sessions")
_LOCKS = "thread-writer-locks"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# A reverted thread goes on in another file, whose name adds that segment's id.
_ROLLOUT = re.compile(rf"rollout-.*?(?P<thread>{_UUID})(?:_(?P<segment>{_UUID}))?\.json(l|l\.zst)?")
_SERVERS = {"app-server", "mcp-server", "exec-server", "daemon"}


class CodexReader(FileReader[CodexState]):
    version = 5 + openai.FORMAT_VERSION
    folders = _FOLDERS
    process_folders = (_LOCKS,)
    state_type = CodexState

    def watched_folders(self, root: Path) -> list[Path]:
        """For the names. Below the root also lie a copy of the program and its worktrees."""
        return [root]

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        known = names.thread_names(root)
        for folder in self.transcript_folders(root):
            for found in walk(folder):
                located = [found] if isinstance(found, Problem) else super().locate(root, found)
                yield from _with_names(known, located)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        if changed == root / names.INDEX:
            return self.discover(root)
        located = list(super().locate(root, changed))
        return _with_names(names.thread_names(root), located) if located else []

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        inside = path.parts[len(root.parts) :]
        if not inside or inside[0] not in _FOLDERS or path.name.startswith("."):
            return None
        if rollout := _ROLLOUT.fullmatch(path.name):
            rank = 2 * conversation.id_time(rollout["segment"] or "") + (path.suffix == ".jsonl")
            return file_source(path, rollout["thread"], rank=rank)
        if path.name.endswith((".jsonl", ".jsonl.zst")):
            return file_source(path)
        if path.suffix in (".tmp", ".lock") or not path.is_file():
            return None
        return Problem(str(path), "not a rollout in a known format")

    def identify(self, source: Source) -> str:
        """A file that was renamed: its header names the thread."""
        path = Path(source.path)
        for line in read_lines(path, {}, 2**12).lines:
            record = records.decode(line) or {}
            return text(mapping(record.get("payload", record)).get("id")) or path.name
        return ""

    def context(self, source: Source) -> Json:
        name = names.thread_names(_root_of(Path(source.path))).get(source.key)
        return {"thread_name": name} if name else {}

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        path = Path(source.path)
        if path.suffix == ".json":  # the first, TypeScript releases
            document = read_json(path)
            log = [mapping(document.get("session")), *objects(document.get("items"))]
            return read_document(cursor, log)
        if _segment(path) == cursor.get("segment", ""):
            return _read_segment(path, cursor, budget)
        return _read_earlier_segments(source, cursor, budget)

    def entries(self, record: Json) -> list[Entry]:
        return content.entries(record)

    def digest(self, state: CodexState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        return conversation.digest(state, record, entries)

    def finish(self, state: CodexState) -> Iterable[Item]:
        # A fork that has only its copy so far is not working on the copied turn.
        yield Facts(turn="completed" if state.copying else state.turn)
        yield Facts(context_limit=state.context_limit or None, quotas=state.quotas or None)

    def owning_processes(self, root: Path) -> Iterable[OwningProcess]:
        holders = processes.lock_holders((root / _LOCKS).glob("[!.]*.lock"))
        locks_held = Counter(holders.values())
        for lock, pid in holders.items():
            if (started := processes.start_time(pid)) is not None:
                yield OwningProcess(
                    key=lock.stem,
                    pid=pid,
                    started=started,
                    evidence=f"process {pid} has it open",
                    exclusive=locks_held[pid] == 1 and not _is_server(pid),
                )


def _with_names(
    known: dict[str, str], found: Iterable[Source | Problem]
) -> Iterator[Source | Problem]:
    """Add each thread's name to its signature: a rename does not change the rollout file."""
    for each in found:
        if isinstance(each, Source) and (name := known.get(each.key)):
            each = replace(each, signature=f"{each.signature} {zlib.crc32(name.encode())}")
        yield each


def _root_of(rollout: Path) -> Path:
    return next(folder.parent for folder in rollout.parents if folder.name in _FOLDERS)


def _segment(path: Path) -> str:
    rollout = _ROLLOUT.fullmatch(path.name)
    return (rollout and rollout["segment"]) or ""


def _read_segment(path: Path, cursor: Json, budget: int) -> Fetched:
    fetched = read_lines(path, cursor, budget)
    if segment := _segment(path):
        fetched.cursor["segment"] = segment
    return fetched


def _read_earlier_segments(source: Source, cursor: Json, budget: int) -> Fetched:
    """Finish the file that the cursor is in, then begin the thread's next."""
    root, reached = _root_of(Path(source.path)), cursor.get("segment", "")
    files = (
        path
        for folder in _FOLDERS
        for path in sorted((root / folder).rglob(f"rollout-*{source.key}*"), reverse=True)
        if _ROLLOUT.fullmatch(path.name)
    )
    segments = {_segment(path): path for path in files}  # a plain file comes last, and wins
    if reached in segments:
        fetched = _read_segment(segments[reached], cursor, budget)
        if fetched.lines or fetched.skipped or fetched.restart:
            fetched.more = True
            return fetched
    later = [segment for segment in segments if segment > reached]
    if not later:
        return Fetched(cursor=cursor)  # the newest file is gone, and what it held stays
    fetched = _read_segment(segments[min(later)], {}, budget)
    fetched.more |= len(later) > 1
    return fetched


def _is_server(pid: int) -> bool:
    try:
        return not _SERVERS.isdisjoint(psutil.Process(pid).cmdline())
    except psutil.Error:
        return True
