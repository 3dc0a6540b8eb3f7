"""OpenAgents' store. A bundle's three files are read as one log."""

import re
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app.bundle_format.layout import RECEIPT, REPLAY, SUMMARY
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Facts, Item, Title
from sessions_app.core.text import one_line
from sessions_app.readers.base import CONTEXT, Fetched, Problem, Source
from sessions_app.readers.files import FileReader, file_source, read_lines
from sessions_app.readers.openagents import bundle, replay, session_log

_DAY = re.compile(r"\d{8}")


class OpenAgentsState(Struct):
    titled: bool = False


class _Context(Struct):
    """Sidecar data. `name`, `cwd` and `task` start the log, and the summary ends it."""

    name: str = ""
    cwd: str | None = None
    task: str = ""
    summary: str = ""


class OpenAgentsReader(FileReader[OpenAgentsState]):
    version = 1

    def watched_trees(self, root: Path) -> list[Path]:
        return [root if root.name == "sessions" else root / "sessions"]

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        folder = path.parent
        if folder.parent not in self.watched_trees(root):
            return None
        if path.name in (REPLAY, SUMMARY, RECEIPT, bundle.CHECKPOINT):
            return _bundle_source(folder, is_legacy=root.name == bundle.LEGACY_FOLDER)
        if path.suffix == ".jsonl" and _DAY.fullmatch(folder.name):
            return file_source(path, key=f"{folder.name}/{path.stem}", native_id=path.stem)
        return None

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        # Each of a bundle's files leads to the same source.
        return dict.fromkeys(super().discover(root))

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        """A bundle is written once, its summary last; any later change is read from the start."""
        path = Path(source.path)
        found = bundle.read_sidecars(path.parent) if path.name == REPLAY else {}
        cwd, task = found.pop("cwd", None), replay.task_in(found.get("summary", ""))
        opening = msgspec.json.encode({CONTEXT: _Context(source.native_id, cwd, task)})
        closing = msgspec.json.encode({CONTEXT: found})
        checksum = zlib.crc32(opening + closing)
        fetched = read_lines(path, cursor, budget)
        if fetched.restart:
            return fetched
        if cursor and (cursor["beside"] != checksum or (cursor["closed"] and fetched.lines)):
            return Fetched(restart=True)
        closed = bool(found) and not fetched.more
        if not cursor:
            fetched.lines.insert(0, opening)
        if closed and not cursor.get("closed"):
            fetched.lines.append(closing)
        fetched.cursor |= {"beside": checksum, "closed": closed}
        return fetched

    def entries(self, record: Json) -> list[Entry]:
        if CONTEXT in record:
            context = msgspec.convert(record[CONTEXT], _Context)
            texts = ((Kind.PROMPT, context.task), (Kind.REPLY, context.summary))
            return [Entry(kind, text) for kind, text in texts if text]
        return session_log.entries(record) if "event_type" in record else replay.entries(record)

    def start(self, key: str) -> OpenAgentsState:
        return OpenAgentsState()

    def digest(self, state: OpenAgentsState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        if CONTEXT in record:
            context = msgspec.convert(record[CONTEXT], _Context)
            yield from entries
            # Most of these sessions hold no prompt, and are shown all the same.
            yield Facts(cwd=context.cwd, hidden=False)
            if context.name:
                yield Title(f"OpenAgents session {context.name}")
            if title := replay.title_in(context.summary):
                yield Title(one_line(title), rank=3)
        elif "event_type" in record:
            yield from session_log.items(record, entries)
            texts = [entry.text for entry in entries if entry.kind in (Kind.PROMPT, Kind.REPLY)]
            if texts and not state.titled:
                state.titled = True
                yield Title(one_line(texts[0]), rank=2)
        else:
            yield from replay.items(record, entries)


def _bundle_source(folder: Path, is_legacy: bool) -> Source | Problem | None:
    path = folder / REPLAY
    if not path.exists() and (folder / RECEIPT).exists():
        return Problem(str(folder), f"this bundle has no {REPLAY}")
    source = file_source(path, native_id=folder.name, sidecars=bundle.sidecars(folder))
    header = bundle.header_of(path, source.signature)
    if header is None or bundle.is_own(header):
        return None
    if (version := header.get("replay_version", 1)) not in (1, "1"):
        return Problem(str(path), f"unknown format: replay_version is {version}, not 1")
    # Callers choose ids, so two projects may share one. A migrated copy shares the time too,
    # and the original outranks it, since only that one can still grow.
    key = f"{folder.name} {header.get('created_at', '')}"
    return msgspec.structs.replace(source, key=key, rank=int(is_legacy))
