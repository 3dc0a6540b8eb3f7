"""Each place that was looked in, with what was found there and what could not be read."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from django.db.models import Count, Q, Sum

from sessions_app.archive import frames
from sessions_app.core import config, marks, paths
from sessions_app.core.text import counted
from sessions_app.indexing.state import is_erasing, store_locations, watch_mode
from sessions_app.models import Session, SourceRow
from sessions_app.ralph.runs import Overview, known_lists, overview
from sessions_app.readers import registry
from sessions_app.readers.base import Problem


@dataclass(frozen=True)
class StoreProblem:
    """Something wrong with a store, and what to do about it."""

    what: str
    remedy: str
    details: list[str]
    needs_action: bool = True


@dataclass
class StoreReport:
    reader: str
    root: Path
    label: str = ""  # of an extra store
    exists: bool = False
    sessions: int = 0
    subagents: int = 0  # of the sessions
    archived: int = 0  # of the sessions: the agent's own file is gone
    skipped: dict[str, int] = field(default_factory=dict)  # lines, by file
    unreadable: list[Problem] = field(default_factory=list)
    unknown_types: Counter[str] = field(default_factory=Counter)
    shortened: list[str] = field(default_factory=list)  # files that hold less than is shown
    set_aside: list[str] = field(default_factory=list)  # earlier archives
    sessionless: list[str] = field(default_factory=list)  # files
    plugin_fault: str = ""  # why its reader could not be registered; the root is then its package

    @property
    def name(self) -> str:
        if self.reader == registry.JOURNAL:
            return "Started here"
        registration = None if self.plugin_fault else registry.registration(self.reader)
        return registration.label if registration else self.reader

    @property
    def skipped_lines(self) -> int:
        return sum(self.skipped.values())

    @property
    def findings(self) -> list[StoreProblem]:
        unreadable = StoreProblem(
            counted(len(self.unreadable), "unreadable file"),
            "Mend the cause that is named; each is tried again. "
            "An unknown format may need a newer Sessionyard.",
            [f"{problem.path}: {problem.message}" for problem in self.unreadable],
        )
        skipped = StoreProblem(
            counted(self.skipped_lines, "skipped line"),
            "A line is skipped if it is damaged or too long, as when an agent is killed while "
            "writing. The rest of each file was read.",
            [f"{path}: {counted(lines, 'line')}" for path, lines in self.skipped.items()],
            needs_action=False,
        )
        unknown = StoreProblem(
            counted(len(self.unknown_types), "unknown record type"),
            "Such records are archived but not shown. A newer Sessionyard may know them.",
            [f"{name}: {counted(n, 'record')}" for name, n in self.unknown_types.most_common()],
            needs_action=False,
        )
        shortened = StoreProblem(
            f"{counted(len(self.shortened), 'file')} with less than the fullest copy",
            "The file was cut or replaced, or is an older copy. The fullest copy is shown.",
            self.shortened,
            needs_action=False,
        )
        set_aside = StoreProblem(
            f"{counted(len(self.set_aside), 'earlier version')} set aside",
            "A transcript was rewritten, and the new version is shown. "
            "zstd -dc prints an earlier one; deleting the session removes it.",
            self.set_aside,
            needs_action=False,
        )
        sessionless = StoreProblem(
            f"{counted(len(self.sessionless), 'file')} without a session",
            "Each is empty, or holds no conversation to show.",
            sorted(self.sessionless),
            needs_action=False,
        )
        kinds = (unreadable, shortened, set_aside, skipped, unknown, sessionless)
        found = [finding for finding in kinds if finding.details]
        # An agent that is not installed has no store, but one in the config should be there.
        if self.label and not self.exists:
            remedy = f"Mount or sync it, or mend its path in {paths.config()}."
            found.insert(0, StoreProblem("This folder does not exist", remedy, []))
        if self.plugin_fault:
            remedy = "Upgrade or uninstall the package, and restart Sessionyard."
            found.append(StoreProblem("This plugin is broken", remedy, [self.plugin_fault]))
        return found

    @property
    def vacancy(self) -> str:
        return "no sessions" if self.exists else "not there"

    @property
    def in_use(self) -> bool:
        return bool(self.sessions or self.label or self.findings)


@dataclass(frozen=True)
class StoresReport:
    stores: list[StoreReport]
    ralph_lists: list[Overview]
    home: Path
    config_path: Path
    archiving: bool
    archive_bytes: int
    index_bytes: int
    watch_mode: str
    is_erasing: bool
    has_deletions: bool

    @property
    def found(self) -> list[StoreReport]:
        return [store for store in self.stores if store.in_use]

    @property
    def vacant(self) -> list[StoreReport]:
        return [each for each in self.stores if not each.in_use and each.reader in registry.AGENTS]

    @property
    def sessions(self) -> int:
        return sum(store.sessions for store in self.stores)

    @property
    def archived(self) -> int:
        return sum(store.archived for store in self.stores)


def report_stores() -> StoresReport:
    index_files = paths.cache().glob(f"{paths.database().name}*")
    archived = SourceRow.objects.filter(archive__startswith=paths.archive().name)
    return StoresReport(
        stores=_stores(),
        ralph_lists=[overview(ralph_list) for ralph_list in known_lists()],
        home=paths.root(),
        config_path=paths.config(),
        archiving=config.load_last_valid(config.ReadingConfig).archive.enabled,
        archive_bytes=archived.aggregate(size=Sum("archive_size"))["size"] or 0,
        index_bytes=sum(path.stat().st_size for path in index_files),
        watch_mode=watch_mode(),
        is_erasing=is_erasing(),
        has_deletions=bool(marks.load().deleted),
    )


def _stores() -> list[StoreReport]:
    stores = {
        (place.reader, str(place.root)): StoreReport(
            place.reader,
            place.root,
            place.label,
            place.exists,
            unreadable=list(place.problems),
            sessionless=list(place.unidentified),
        )
        for place in store_locations()
    }

    def store_at(reader: str, root: str) -> StoreReport:
        """The archive may hold sessions of a place that is no longer looked in."""
        return stores.setdefault((reader, root), StoreReport(reader, Path(root)))

    by_store = Session.objects.filter(visible=True).values_list("source__reader", "source__root")
    for reader, root, sessions, subagents, archived in by_store.annotate(
        sessions=Count("row"),
        subagents=Count("row", filter=Q(parent__isnull=False) | Q(kind="subagent")),
        archived=Count("row", filter=Q(held_in="archive")),
    ):
        store = store_at(reader or registry.JOURNAL, root or str(paths.journals()))
        store.sessions += sessions
        store.subagents += subagents
        store.archived += archived
    troubled = SourceRow.objects.exclude(skipped_lines=0, error="", unknown_types={})
    for source in troubled.defer("cursor", "state").order_by("path"):
        store = store_at(source.reader, source.root)
        store.unknown_types.update(source.unknown_types)
        if source.skipped_lines:
            store.skipped[source.path] = store.skipped.get(source.path, 0) + source.skipped_lines
        if source.error and Problem(source.path, source.error) not in store.unreadable:
            store.unreadable.append(Problem(source.path, source.error))
    agents = SourceRow.objects.filter(reader__in=registry.AGENTS).defer("cursor", "state")
    for source in agents.filter(Q(partial=True) | ~Q(compared={})).order_by("path"):
        shorter = {path for path, (_, lacks_entries) in source.compared.items() if lacks_entries}
        shorter |= {source.path} if source.partial and not source.missing else set()
        store_at(source.reader, source.root).shortened += sorted(shorter)
    for path in frames.copies_set_aside():
        for source in agents.filter(id=path.name.partition(".")[0]):
            store_at(source.reader, source.root).set_aside.append(f"{source.path}: {path}")
    shown = Session.objects.filter(visible=True, source__isnull=False).values("source")
    for source in (
        agents.filter(missing=False, error="").exclude(signature="").exclude(row__in=shown)
    ):
        # A database's path is that of all its sessions.
        if not agents.filter(path=source.path, row__in=shown).exists():
            store = store_at(source.reader, source.root)
            store.sessionless = list({*store.sessionless, source.path})
    order = [*registry.AGENTS, registry.JOURNAL, registry.IMPORT]
    places = {name: place for place, name in enumerate(order)}
    return sorted(stores.values(), key=lambda store: places.get(store.reader, len(order))) + [
        StoreReport(name, Path(problem.path), plugin_fault=problem.message)
        for name, problem in registry.plugin_problems()
    ]
