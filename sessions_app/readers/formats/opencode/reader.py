"""OpenCode's store, which may hold up to four storage generations side by side."""

import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Facts, Item
from sessions_app.readers import databases
from sessions_app.readers.base import (
    Fetched,
    Problem,
    Reader,
    Source,
    UnreadableSource,
)
from sessions_app.readers.fields import mapping
from sessions_app.readers.formats.opencode import (
    change_detection,
    content,
    conversation,
    json_storage,
    log,
    messages,
)
from sessions_app.readers.formats.opencode.conversation import OpenCodeState
from sessions_app.readers.formats.opencode.tables import Tables, TableSession

_DATABASE = re.compile(r"(\w+)(-[\w.-]+)?\.db")
_SIDE_FILE = re.compile(r"-(wal|shm|journal)$")


class OpenCodeStoreReader(Reader[OpenCodeState]):
    version = 4
    program: ClassVar[str]  # the name of its folder and its databases

    def __init__(self) -> None:
        self._detectors: dict[Path, change_detection.ChangeDetector] = {}
        self._lock = threading.Lock()

    def watched_trees(self, root: Path) -> list[Path]:
        return [root / "storage", root / "project"]

    def watched_folders(self, root: Path) -> list[Path]:
        """The database's folder also holds snapshots and worktrees, which must not be watched."""
        return [root if root.name == self.program or root.is_dir() else root.parent]

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        try:
            found = [root] if root.is_file() else sorted(root.iterdir())
        except FileNotFoundError:
            return
        except OSError as error:
            yield Problem.from_os_error(root, error)
            return
        in_databases: set[str] = set()
        for database in (path for path in found if self._is_database_of(root, path)):
            _, problems = self._detect_changes(database, is_scan=True)
            # One that is locked still has the sessions that it had.
            sources = self._detectors[database].sources
            in_databases.update(sources)
            yield from list(sources.values())
            yield from problems
        yield from json_storage.sources(root, outranked=in_databases)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        database = Path(_SIDE_FILE.sub("", str(changed)))
        if self._is_database_of(root, database):
            if not database.exists():
                return []
            sources, problems = self._detect_changes(database, is_scan=False)
            return [*sources, *problems]
        is_inside = changed != root and changed.is_relative_to(root)
        session = json_storage.session_of(root, changed) if is_inside else ""
        return json_storage.sources(root, session) if session else []

    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        path = Path(source.path)
        if source.rank <= json_storage.SHARED:
            return log.fetch(json_storage.FileSession(path), source, cursor, budget)
        with databases.reading(path) as opened:
            return log.fetch(TableSession(Tables(opened), source.key), source, cursor, budget)

    def entries(self, record: Json) -> list[Entry]:
        return content.entries(record)

    def start(self, key: str) -> OpenCodeState:
        return OpenCodeState()

    def digest(self, state: OpenCodeState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        return conversation.digest(state, record, entries)

    def finish(self, state: OpenCodeState) -> Iterable[Item]:
        return [Facts(cwd=state.cwd or None, turn=state.turn)]

    def revised_at(self, record: Json) -> int:
        return messages.time(mapping(record.get("session")), "updated") or 0

    def export(self, records: Iterator[Json]) -> object:
        return log.export(records)

    def _detect_changes(self, database: Path, is_scan: bool) -> tuple[list[Source], list[Problem]]:
        with self._lock:
            if detector := self._detectors.get(database):
                detect = detector.scan if is_scan else detector.follow
            else:
                detector = self._detectors[database] = change_detection.load(database)
                detect = detector.start
            try:
                changed = detect(database)
            except (UnreadableSource, OSError) as error:
                return [], [Problem(str(database), str(error))]
            if is_scan:
                change_detection.save(database, detector)
        if not detector.unknown_tables:
            return changed, []
        tables = ", ".join(detector.unknown_tables)
        message = f"a database format that this version does not know (tables: {tables})"
        return changed, [Problem(str(database), message)]

    def _is_database_of(self, root: Path, path: Path) -> bool:
        if path == root:
            return not root.is_dir()
        named = _DATABASE.fullmatch(path.name)
        return path.parent == root and named is not None and named[1] == self.program
