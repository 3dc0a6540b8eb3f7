"""File events, as hints to the indexer."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

import watchfiles

logger = logging.getLogger(__name__)


class Watcher:
    """Watches a fixed set of folders; the scheduler makes a new one when the set changes."""

    def __init__(
        self,
        folders: list[Path],
        recursive: bool,
        on_changes: Callable[[set[Path]], None],
        on_ready: Callable[[], None],
    ) -> None:
        self.failure = ""
        self._on_changes, self._on_ready = on_changes, on_ready
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(folders, recursive), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self, folders: list[Path], recursive: bool) -> None:
        events = watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=100,
            step=80,  # each step wakes the thread: a shorter one is most of the idle CPU
            stop_event=self._stop,
            rust_timeout=500,
            yield_on_timeout=True,
            recursive=recursive,
            ignore_permission_denied=True,
        )
        try:
            for count, changes in enumerate(events):
                if count == 0:
                    self._on_ready()  # changes made before the watches were set up need a scan
                if changes:
                    self._on_changes({Path(path) for _, path in changes})
        except (OSError, RuntimeError) as error:
            logger.warning("Stores cannot be watched, so they are polled: %s", error)
            self.failure = str(error)
