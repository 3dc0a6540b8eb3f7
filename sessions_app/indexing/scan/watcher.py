"""File events, as hints to the indexer."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

logger = logging.getLogger(__name__)
_PAUSE_SECONDS = 0.1  # the first change is passed on at once, and those that follow it together
_WANTED: list[type[events.FileSystemEvent]] = [
    *(events.FileModifiedEvent, events.FileAttribEvent, events.EventsLostEvent),
    *(events.FileCreatedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
]


class Watcher(events.FileSystemEventHandler):
    """Watches a fixed set of folders; the scheduler makes a new one when the set changes.

    Each folder comes with whether it is watched recursively. `on_gap` is called when changes may
    have been missed: before the watches were set up or have failed, or when events were dropped.
    """

    def __init__(
        self,
        folders: Iterable[tuple[Path, bool]],
        on_changes: Callable[[set[Path]], None],
        on_gap: Callable[[], None],
    ) -> None:
        self.failure = ""
        self._on_changes, self._on_gap = on_changes, on_gap
        self._changed: list[str | bytes] = []
        self._has_news, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, args=[list(folders)], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._has_news.set()
        self._thread.join()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self._on_gap()
        else:
            self._changed += filter(None, (event.src_path, event.dest_path))
            self._has_news.set()

    def _watch(self, folders: list[tuple[Path, bool]]) -> None:
        try:
            with Observer() as observer:
                for folder, recursive in folders:
                    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                        observer.schedule(
                            self,
                            folder,
                            recursive=recursive,
                            event_filter=_WANTED,
                            follow_symlink=True,
                        )
                self._on_gap()
                self._pass_on_changes()
        except OSError as error:
            logger.warning("Stores cannot be watched, so they are polled: %s", error)
            self.failure = str(error)
            self._on_gap()

    def _pass_on_changes(self) -> None:
        while not self._stop.is_set():
            self._has_news.wait()
            self._has_news.clear()
            if names := {self._changed.pop() for _ in range(len(self._changed))}:
                self._on_changes({Path(os.fsdecode(name)) for name in names})
                self._stop.wait(_PAUSE_SECONDS)
