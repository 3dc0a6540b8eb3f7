"""Keep a running engine up with the stores: by file events, and by looking now and then."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

from sessions_app.core import paths
from sessions_app.core.status import Status
from sessions_app.indexing import deletion
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.scan.discovery import Store
from sessions_app.indexing.scan.watcher import Watcher
from sessions_app.models import SourceRow
from sessions_app.readers import registry
from sessions_app.readers.files import walk

TICK_SECONDS = 1.0
RESCAN_SECONDS = 60.0
POLL_SECONDS = 1.0  # without file events
# Scans are spaced so that they take at most this share of a core.
_RESCAN_SHARE, _POLL_SHARE = 0.001, 0.02

# A folder and whether it is watched in depth; its inode, and the stores that it belongs to.
Watches = dict[tuple[Path, bool], tuple[int, set[Store]]]
Post = Callable[[Callable[[], None], Engine], None]


class ScanScheduler:
    def __init__(self, engine: Engine, post: Post) -> None:
        self.engine, self._post = engine, post
        self.next_tick = 0.0
        self._watchers: list[Watcher] = []
        self._watched: Watches = {}
        self._folders: dict[Store, list[tuple[Path, bool]]] = {}
        self._to_scan: set[str] = set()
        self._scanned_at, self._scan_seconds = time.monotonic(), 0.0
        self._mode = ""

    def close(self) -> None:
        while self._watchers:
            self._watchers.pop().stop()

    def tick(self) -> None:
        self.next_tick = time.monotonic() + TICK_SECONDS
        self._watch()
        polling = any(watcher.failure for watcher in self._watchers)
        least, share = (POLL_SECONDS, _POLL_SHARE) if polling else (RESCAN_SECONDS, _RESCAN_SHARE)
        if time.monotonic() - self._scanned_at > max(least, self._scan_seconds / share):
            self.scan()
        elif self._to_scan:
            self.engine.scan(*self._to_scan)
        self._to_scan.clear()
        # A running session can end in silence; with none, only a file event can start one.
        if self.engine.database.value("SELECT 1 FROM session WHERE status = ?", Status.ACTIVE):
            self.engine.review()

    def scan(self) -> None:
        started = time.thread_time()
        deletion.compact_if_due(self.engine.ledger)
        self.engine.scan()
        self.engine.review()
        self._scanned_at, self._scan_seconds = time.monotonic(), time.thread_time() - started

    def look_at_journal(self, session_id: str) -> None:
        self.engine.notice(Store(registry.JOURNAL, paths.journals()), paths.journal(session_id))

    def look_at_store(self, session_id: str) -> set[str]:
        """Queue the agent's own transcripts of a session's tree. Return their sources' ids."""
        database = self.engine.database
        sources = database.find(
            SourceRow,
            "row IN (SELECT source_id FROM session WHERE root_id ="
            " (SELECT root_id FROM session WHERE id = ?))",
            session_id,
        )
        for source in sources:
            store = Store(source.reader, Path(source.root), source.label)
            if store in self.engine.catalogue.problems:
                self.engine.notice(store, Path(source.path))
        unfound = "SELECT store_id FROM session WHERE id = ? AND source_id IS NULL"
        wanted = set(database.column(unfound, session_id))
        if reader := wanted and self.engine.ledger.store_reader(session_id):
            self.engine.scan(reader)
        return wanted | {source.id for source in sources}

    def _scan_soon(self) -> None:
        """A backlog's newest sessions are to show first."""
        if self.engine.backlog:
            self._scanned_at = -math.inf
        else:
            self.scan()

    def _watch(self) -> None:
        """Watch each folder that exists. One that appears or is made anew needs a new watch."""
        present: Watches = {}
        for store in self.engine.catalogue.stores:
            if store not in self._folders:
                self._folders[store] = store.watched()
            for place in self._folders[store]:
                with suppress(OSError):
                    present.setdefault(place, (place[0].stat().st_ino, set()))[1].add(store)
        if present != self._watched:
            self.close()
            if self._watched:
                self.scan()
            self._watched = present
            self._watchers = [
                Watcher(
                    [folder for folder, in_depth in present if in_depth == recursive],
                    recursive,
                    lambda changed: self._post(lambda: self._notice(changed), self.engine),
                    on_ready=lambda: self._post(self._scan_soon, self.engine),
                )
                for recursive in {in_depth for _, in_depth in present}
            ]
        failure = max((watcher.failure for watcher in self._watchers), default="")
        mode = f"polling, since watching failed: {failure}" if failure else "file events"
        if mode != self._mode:
            self._mode = mode
            self.engine.database.remember("watch_mode", mode)

    def _notice(self, changed: set[Path]) -> None:
        readers = set()
        for (folder, in_depth), (_, stores) in self._watched.items():
            for path, store in product(changed, stores):
                if in_depth and path.is_relative_to(folder):
                    self._notice_path(store, path)
                    readers.add(store.reader)
                elif path.parent == folder:
                    self.engine.notice(store, path)
        if readers - {registry.JOURNAL}:
            self.engine.look_for_processes()

    def _notice_path(self, store: Store, path: Path) -> None:
        try:
            is_folder, is_gone = path.is_dir(), not path.exists()
        except OSError:
            is_folder, is_gone = False, True
        if is_gone and (not path.suffix or self.engine.catalogue.holds(store, path)):
            self._to_scan.add(store.reader)
        if is_folder:
            # Files in a new folder may be written before it is watched.
            self._to_scan.add(store.reader)
        for file in walk(path) if is_folder and (path, True) not in self._watched else [path]:
            if isinstance(file, Path):
                self.engine.notice(store, file)
