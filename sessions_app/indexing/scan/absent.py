"""Notice that a store has appeared, at a cost that does not grow with the number of readers."""

import time
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path
from typing import Generic, TypeVar

StoreT = TypeVar("StoreT", bound=Hashable)
_SETTLED_NS = 2 * 10**9  # a file system's clock is coarse: a newer time may hide a further change


def is_absent(path: Path) -> bool:
    """False for a path that is closed to us: it may exist, and its reader reports the refusal."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        pass
    return False


class AbsentStores(Generic[StoreT]):
    """Each waits on the nearest folder above it that exists. Most share a few, such as the home."""

    def __init__(self) -> None:
        self._roots: dict[StoreT, Path] = {}
        self._waiting: dict[Path, set[StoreT]] = defaultdict(set)
        self._checked_at: dict[Path, tuple[int, int]] = {}

    def __contains__(self, store: StoreT) -> bool:
        return store in self._roots

    def check(self, store: StoreT, root: Path) -> bool:
        """Whether the store is absent. If so, it is waited for."""
        if not is_absent(root):
            self._roots.pop(store, None)
            return False
        if store not in self._roots:
            self._roots[store] = root
            self._wait(store)
        return True

    def appeared(self) -> set[StoreT]:
        found = set()
        for folder in list(self._waiting):
            if not self._has_changed(folder):
                continue
            for store in self._waiting.pop(folder) & self._roots.keys():
                if is_absent(self._roots[store]):
                    self._wait(store, checked=folder)
                else:
                    del self._roots[store]
                    found.add(store)
        return found

    def _wait(self, store: StoreT, checked: Path | None = None) -> None:
        root = self._roots[store]
        folder = next((each for each in root.parents if not is_absent(each)), root)
        self._waiting[folder].add(store)
        if folder != checked:
            self._checked_at.pop(folder, None)

    def _has_changed(self, folder: Path) -> bool:
        try:
            status = folder.stat()
        except OSError:
            return True
        stamp = status.st_ino, status.st_mtime_ns
        if self._checked_at.get(folder) == stamp:
            return False
        if abs(time.time_ns() - status.st_mtime_ns) > _SETTLED_NS:
            self._checked_at[folder] = stamp
        return True
