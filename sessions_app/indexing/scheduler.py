"""Decide when the engine scans: on file events, and periodically."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

from sessions_app.core import paths
from sessions_app.core.status import Activity
from sessions_app.indexing.engine import Engine
from sessions_app.indexing.scan.discovery import Store
from sessions_app.indexing.scan.watcher import Watcher
from sessions_app.indexing.state import WATCH_MODE
from sessions_app.readers import registry
from sessions_app.readers.files import walk

TICK_SECONDS = 1.0
# With no file event, request or busy agent, the pause between ticks grows with the quiet time.
_QUIET_SHARE, LONGEST_TICK_SECONDS = 0.2, 10.0
IDLE_CHECK_SECONDS = 5.0  # how soon the exit of an idle agent is noticed
EVENTS_MISS_APPENDS = sys.platform == "darwin"  # to a file that its writer keeps open
RESCAN_SECONDS = 60.0
POLL_SECONDS = 1.0  # without file events
# Scans are spaced so that they take at most this share of a core.
_RESCAN_SHARE, _POLL_SHARE = 0.0001, 0.02

# (folder, recursive) -> (the folder's inode, the stores that it belongs to)
Watches = dict[tuple[Path, bool], tuple[int, set[Store]]]
Post = Callable[[Callable[[], None]], None]  # runs a function in the indexer's thread


class ScanScheduler:
    def __init__(self, engine: Engine, post: Post) -> None:
        self.engine, self._post = engine, post
        self.next_tick = 0.0
        self._watcher: Watcher | None = None
        self._quiet_since = time.monotonic()
        self._watched: Watches = {}
        self._folders: dict[Store, list[tuple[Path, bool]]] = {}
        self._to_scan: set[str] = set()
        self._scanned_at, self._scan_seconds = time.monotonic(), 0.0
        self._checked_at = 0.0
        self._mode = ""

    def close(self) -> None:
        if self._watcher:
            self._watcher.stop()

    def wake(self) -> None:
        now = time.monotonic()
        self._quiet_since = now
        self.next_tick = min(self.next_tick, now + TICK_SECONDS)

    def tick(self) -> None:
        now = time.monotonic()
        pause = max((now - self._quiet_since) * _QUIET_SHARE, TICK_SECONDS)
        self.next_tick = now + min(pause, LONGEST_TICK_SECONDS)
        if readers := self.engine.catalog.readers_with_new_stores():
            self.engine.scan(*readers)
        self._watch()
        if polling := bool(self._watcher and self._watcher.failure):
            self.wake()
        least, share = (POLL_SECONDS, _POLL_SHARE) if polling else (RESCAN_SECONDS, _RESCAN_SHARE)
        if time.monotonic() - self._scanned_at > max(least, self._scan_seconds / share):
            self.scan()
        elif self._to_scan:
            self.engine.scan(*self._to_scan)
        self._to_scan.clear()
        self._check_active_sessions()

    def _check_active_sessions(self) -> None:
        """A running session can end in silence; with none, only a file event can start one."""
        activities, now = self.engine.activities(), time.monotonic()
        if activities - {Activity.IDLE} or (activities and EVENTS_MISS_APPENDS):
            self.wake()
        if activities and EVENTS_MISS_APPENDS:
            self.engine.poll_active_sources()
        if activities - {Activity.IDLE} or (
            activities and now - self._checked_at >= IDLE_CHECK_SECONDS
        ):
            self._checked_at = now
            self.engine.recheck_statuses()
        if activities:
            self.next_tick = min(self.next_tick, self._checked_at + IDLE_CHECK_SECONDS)

    def scan(self) -> None:
        started = time.thread_time()
        self.engine.full_scan()
        self._scanned_at, self._scan_seconds = time.monotonic(), time.thread_time() - started

    def _scan_soon(self) -> None:
        """Scan now, or at the next tick if a backlog's newest sessions should be shown first."""
        if self.engine.backlog:
            self._scanned_at = -math.inf
        else:
            self.scan()

    def _watch(self) -> None:
        """Watch each folder that exists. A new or recreated folder needs a new watch."""
        present: Watches = {}
        with suppress(OSError):  # it has no store, but an event brings the next tick forward
            present[paths.config().parent, False] = paths.config().parent.stat().st_ino, set()
        for store in self.engine.catalog.stores:
            if store not in self._folders:
                self._folders[store] = self.engine.catalog.watched_folders(store)
            for watch in self._folders[store]:
                with suppress(OSError):
                    present.setdefault(watch, (watch[0].stat().st_ino, set()))[1].add(store)
        if present != self._watched:
            self.close()
            if self._watched:
                self.scan()
            self._watched = present
            self._watcher = Watcher(
                present,
                lambda changed: self._post(lambda: self._on_changes(changed)),
                on_gap=lambda: self._post(self._scan_soon),
            )
        failure = self._watcher.failure if self._watcher else ""
        mode = f"polling, since watching failed: {failure}" if failure else "file events"
        if mode != self._mode:
            self._mode = mode
            self.engine.database.set_setting(WATCH_MODE, mode)

    def _on_changes(self, changed: set[Path]) -> None:
        has_other_files = False  # such as a pid file or a lock
        for (folder, is_recursive), (_, stores) in self._watched.items():
            for path, store in product(changed, stores):
                if is_recursive and path.is_relative_to(folder):
                    is_source = self._on_changed_path(store, path)
                    has_other_files |= not is_source and store.reader != registry.JOURNAL
                elif path.parent == folder:
                    self.engine.queue_changed_file(store, path)
        if has_other_files:
            self.engine.look_for_processes()

    def _on_changed_path(self, store: Store, path: Path) -> bool:
        """Return whether it holds a source."""
        try:
            is_folder, is_gone = path.is_dir(), not path.exists()
        except OSError:
            is_folder, is_gone = False, True
        if is_gone and (not path.suffix or self.engine.catalog.holds(store, path)):
            self._to_scan.add(store.reader)
        # Files in a new folder may be written before it is watched.
        files = walk(path) if is_folder else [path]
        queued = [self.engine.queue_changed_file(store, e) for e in files if isinstance(e, Path)]
        return any(queued)
