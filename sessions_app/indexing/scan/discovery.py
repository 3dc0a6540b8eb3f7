"""Find the stores, and the transcript files in them."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sessions_app.core import config, paths
from sessions_app.core.errors import UserError
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.indexing.state import StoreLocation
from sessions_app.indexing.write.database import Database
from sessions_app.indexing.write.removal import journal_source_id
from sessions_app.models import SourceIdentity
from sessions_app.readers import registry
from sessions_app.readers.base import Problem, Source, UnreadableSource, session_id

logger = logging.getLogger(__name__)


class Store(NamedTuple):
    reader: str
    root: Path
    label: str = ""

    @property
    def tier(self) -> int:
        """A session's local copy comes first, then an extra store's, then an import."""
        return 0 if self.reader == registry.IMPORT else 1 if self.label else 2


class Candidate(NamedTuple):
    store: Store
    source: Source


def configured_stores(settings: config.ReadingConfig) -> list[Store]:
    """Journals come first: they say which of the agents' sessions are Sessionyard's own."""
    stores = [
        Store(name, root)
        for name in registry.READERS
        for root in registry.reader(name).roots(Path.home(), os.environ)
    ]
    for extra in settings.stores:
        if extra.agent not in registry.AGENTS:
            raise UserError(
                f"{paths.config()}: stores: unknown agent {extra.agent!r}; "
                f"the choices are {', '.join(registry.AGENTS)}"
            )
        root = paths.config().parent / extra.path.expanduser()
        stores += [Store(extra.agent, each, extra.label) for each in _roots_in(extra.agent, root)]
    return list(dict.fromkeys(stores))


def _roots_in(agent: str, folder: Path) -> list[Path]:
    """A user may name the agent's folder, or a copy of the home that holds it."""
    own = registry.reader(agent).roots(Path.home(), os.environ)
    inside = registry.reader(agent).roots(folder, {})
    return [root for root in inside if root.exists() and root not in own] or [folder]


def project_stores(directories: Iterable[str]) -> list[Store]:
    return [
        Store(name, root)
        for directory in directories
        if directory.startswith("/")
        for name in registry.AGENTS
        for root in registry.reader(name).project_roots(Path(directory))
        if os.path.isdir(root)  # noqa: PTH112 (Path.is_dir raises on a folder that is closed to us)
    ]


class StoreCatalog:
    """The files that the last scan found, by source id."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.problems: dict[Store, list[Problem]] = {}
        self.unidentified: dict[Store, set[str]] = defaultdict(set)  # files that name no session
        self._logged: set[Problem] = set()
        self._found: dict[Store, dict[str, dict[str, Source]]] = {}

    @property
    def stores(self) -> list[Store]:
        return list(self._found)

    def holds(self, store: Store, path: Path) -> bool:
        return any(str(path) in copies for copies in self._found[store].values())

    def scan(self, store: Store) -> set[str]:
        """Scan a whole store. Return the source ids that it has now or had before."""
        before = set(self._found.get(store, ()))
        self._found[store], self.problems[store] = defaultdict(dict), []
        self.unidentified[store].clear()
        return before | self._collect(store, registry.reader(store.reader).discover, store.root)

    def locate(self, store: Store, changed: Path) -> set[str]:
        return self._collect(store, registry.reader(store.reader).locate, store.root, changed)

    def watched_folders(self, store: Store) -> list[tuple[Path, bool]]:
        """The folders to watch, each with whether to watch it recursively."""
        reader = registry.reader(store.reader)
        try:
            alone = [(folder, False) for folder in reader.watched_folders(store.root)]
            return alone + [(folder, True) for folder in reader.watched_trees(store.root)]
        except Exception as error:
            self.report_failure(store, str(store.root), error)
            return []

    def copies(self, source_id: str) -> list[Candidate]:
        """The files that hold one session, best first."""
        candidates = [
            Candidate(store, source)
            for store, found in self._found.items()
            if source_id in found
            for source in found[source_id].values()
        ]
        return sorted(candidates, key=_precedence, reverse=True)

    def is_unreadable(self, path: str) -> bool:
        """Whether a file is in a location that cannot be read now, and so may still exist."""
        problems = (problem for found in self.problems.values() for problem in found)
        return any(Path(path).is_relative_to(problem.path) for problem in problems)

    def locations(self) -> list[StoreLocation]:
        return [
            StoreLocation(
                *store,
                os.path.exists(store.root),  # noqa: PTH110
                list(self.problems[store]),
                sorted(self.unidentified[store]),
            )
            for store in self._found
        ]

    def _collect(
        self, store: Store, find: Callable[..., Iterable[Source | Problem]], *where: Path
    ) -> set[str]:
        source_ids = set()
        try:
            for found in find(*where):
                if isinstance(found, Source):
                    found = self._identified(store, found)
                if isinstance(found, Problem):
                    self._add_problem(store, found)
                elif found.key:
                    source_id = _source_id(store, found)
                    self._found[store][source_id][found.path] = found
                    self.unidentified[store].discard(found.path)
                    source_ids.add(source_id)
                else:
                    self.unidentified[store].add(found.path)
        except (OSError, UnreadableSource, UserError) as error:
            self._add_problem(store, Problem(str(where[-1]), str(error)))
        except Exception as error:
            self.report_failure(store, str(where[-1]), error)
        return source_ids

    def report_failure(self, store: Store, place: str, error: Exception) -> None:
        """Log a reader's exception and show it on Sources. Other locations are unaffected."""
        problem = Problem(place, f"The reader failed: {error!r}")
        if problem not in self._logged:
            self._logged.add(problem)
            logger.error("Scanning %s failed", place, exc_info=error)
        self._add_problem(store, problem)

    def _add_problem(self, store: Store, problem: Problem) -> None:
        if problem not in self.problems[store]:
            self.problems[store].append(problem)

    def _identified(self, store: Store, source: Source) -> Source | Problem:
        if source.key:
            return source
        key = self.database.value("SELECT key FROM identity WHERE path = ?", source.path)
        if not key:
            try:
                key = registry.reader(store.reader).identify(source)
            except (OSError, UnreadableSource) as error:
                return Problem(source.path, str(error))
            except SHAPE_ERRORS as error:
                return Problem(source.path, f"The reader failed: {error!r}")
            if key:
                self.database.save(SourceIdentity(source.path, key))
        return replace(source, key=key)


def _source_id(store: Store, source: Source) -> str:
    if store.reader == registry.JOURNAL:
        return journal_source_id(source.key)
    return source.id or session_id(store.reader, source.key)


def _precedence(candidate: Candidate) -> tuple[int, int, int, int, str]:
    store, source = candidate
    return store.tier, source.rank, source.size, source.modified, source.path
