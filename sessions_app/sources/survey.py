"""Each place that was looked in, with what was found there and what could not be read."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from django.db.models import Count, Q, Sum

from sessions_app import config, paths
from sessions_app.indexing.report import places, watch_mode
from sessions_app.models import Session, SourceRow
from sessions_app.ralph.runs import Overview, known_lists, overview
from sessions_app.stores import registry
from sessions_app.stores.reader import Problem


@dataclass
class Store:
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

    @property
    def name(self) -> str:
        return registry.reader(self.reader).label

    @property
    def skipped_lines(self) -> int:
        return sum(self.skipped.values())

    @property
    def misplaced(self) -> bool:
        """An agent that is not installed has no store, but one in the config should be there."""
        return bool(self.label) and not self.exists

    @property
    def has_problems(self) -> bool:
        return bool(self.skipped or self.unreadable or self.unknown_types or self.misplaced)

    @property
    def in_use(self) -> bool:
        is_agents = self.reader in registry.AGENTS
        return bool(self.sessions or self.has_problems or (self.exists and is_agents))


@dataclass(frozen=True)
class Survey:
    stores: list[Store]
    ralph_lists: list[Overview]
    home: Path
    config_path: Path
    archiving: bool
    archive_bytes: int
    index_bytes: int
    watch_mode: str

    @property
    def found(self) -> list[Store]:
        return [store for store in self.stores if store.in_use]

    @property
    def absent(self) -> list[Store]:
        return [each for each in self.stores if not each.in_use and each.reader in registry.AGENTS]

    @property
    def sessions(self) -> int:
        return sum(store.sessions for store in self.stores)

    @property
    def archived(self) -> int:
        return sum(store.archived for store in self.stores)


def survey() -> Survey:
    index_files = paths.cache().glob(f"{paths.database().name}*")
    archived = SourceRow.objects.filter(archive__startswith=paths.archive().name)
    return Survey(
        stores=_stores(),
        ralph_lists=[overview(ralph_list) for ralph_list in known_lists()],
        home=paths.root(),
        config_path=paths.config(),
        archiving=config.load(config.ReadingConfig).archive.enabled,
        archive_bytes=archived.aggregate(size=Sum("archive_size"))["size"] or 0,
        index_bytes=sum(path.stat().st_size for path in index_files),
        watch_mode=watch_mode(),
    )


def _stores() -> list[Store]:
    stores = {
        (place.reader, str(place.root)): Store(
            place.reader, place.root, place.label, place.exists, unreadable=list(place.problems)
        )
        for place in places()
    }

    def store_at(reader: str, root: str) -> Store:
        """The archive may hold sessions of a place that is no longer looked in."""
        return stores.setdefault((reader, root), Store(reader, Path(root)))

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
    return list(stores.values())
