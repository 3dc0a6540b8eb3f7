"""Find the stores, and the transcript files in them."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sessions_app.core import config, paths
from sessions_app.core.errors import UserError
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.indexing.scan.absent import AbsentStores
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
        for name, registration in registry.READERS.items()
        for root in registration.roots(Path.home(), os.environ)
    ]
    with suppress(FileNotFoundError):  # this project may have no session that would lead to it
        stores += project_stores([str(Path.cwd())])
    broken = {name for name, _ in registry.plugin_problems()} - set(registry.AGENTS)
    for extra in settings.stores:
        if extra.agent in broken:
            continue
        if extra.agent not in registry.AGENTS:
            raise UserError(
                f"{paths.config()}: stores: unknown agent {extra.agent!r}; "
                f"the choices are {', '.join(registry.AGENTS)}"
            )
        root = paths.config().parent / extra.path.expanduser()
        stores += [Store(extra.agent, each, extra.label) for each in _roots_in(extra.agent, root)]
    return list(dict.fromkeys(stores))


def _roots_in(agent: str, folder: Path) -> list[Path]:
    """A user may name the agent's folder, a copy of the home, or any folder between the two."""
    registration = registry.READERS[agent]
    own = registration.roots(Path.home(), os.environ)
    in_home = [root.parts for root in registration.roots(Path(), {}) if not root.is_absolute()]
    in_home += [Path(below).parts for below in registration.in_projects]
    found = []
    for names in in_home:
        choices = (folder.joinpath(*names[start:]) for start in range(len(names)))
        found += list(filter(os.path.exists, choices))[:1]
    return [root for root in found if root not in own] or [folder]


def project_stores(directories: Iterable[str]) -> list[Store]:
    places = [(name, at) for name, each in registry.READERS.items() for at in each.in_projects]
    return [
        Store(name, Path(directory, below))
        for directory in directories
        if directory.startswith("/")
        for name, below in places
        if os.path.exists(f"{directory}/{below}")  # noqa: PTH110 (Path raises if it is closed to us)
    ]


class StoreCatalog:
    """The files that the last scan found, by source id."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.problems: dict[Store, list[Problem]] = {}
        self.unidentified: dict[Store, set[str]] = defaultdict(set)  # files that name no session
        self._logged: set[Problem] = set()
        self._found: dict[Store, dict[str, dict[str, Source]]] = {}
        self._absent: AbsentStores[Store] = AbsentStores()

    @property
    def stores(self) -> list[Store]:
        """Those that exist. Nothing is asked of the others' readers, which need not be loaded."""
        return [store for store in self._found if store not in self._absent]

    def readers_with_new_stores(self) -> set[str]:
        return {store.reader for store in self._absent.appeared()}

    def holds(self, store: Store, path: Path) -> bool:
        return any(str(path) in copies for copies in self._found[store].values())

    def scan(self, store: Store) -> set[str]:
        """Scan a whole store. Return the source ids that it has now or had before."""
        before = set(self._found.get(store, ()))
        self._found[store], self.problems[store] = defaultdict(dict), []
        self.unidentified[store].clear()
        if self._absent.check(store, store.root):
            return before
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
        """Of the stores that do not exist, only the configured ones and each agent's usual ones."""
        usual = {
            Store(name, root)
            for name, registration in registry.READERS.items()
            for root in registration.roots(Path.home(), os.environ, usual_only=True)
        }
        return [
            StoreLocation(
                *store,
                os.path.exists(store.root),  # noqa: PTH110
                list(self.problems[store]),
                sorted(self.unidentified[store]),
            )
            for store in self._found
            if store.label or store in usual or store not in self._absent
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
