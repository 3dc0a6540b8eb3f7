"""The indexing loop: find changed sources, have them parsed, and write the results.

An Engine is the index's only writer, and only one thread may use it. The server runs one in
service.Indexer; commands call `index_once`.
"""

import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from sessions_app.core import clock, config, hub, marks, paths
from sessions_app.core.errors import Unavailable
from sessions_app.core.status import Activity, Status
from sessions_app.indexing import deletion
from sessions_app.indexing.parse import worker
from sessions_app.indexing.parse.batch import Batch, Job, JobKind
from sessions_app.indexing.parse.pool import CORES, WorkerPool
from sessions_app.indexing.scan import recovery
from sessions_app.indexing.scan.backlog import MAX_URGENT, Backlog
from sessions_app.indexing.scan.discovery import (
    Store,
    StoreCatalog,
    configured_stores,
    project_stores,
)
from sessions_app.indexing.scan.processes import ProcessMonitor
from sessions_app.indexing.scan.sources import Sources
from sessions_app.indexing.shard_builder import ShardBuilder
from sessions_app.indexing.state import STORE_LOCATIONS, Progress
from sessions_app.indexing.write import database, model_calls, removal
from sessions_app.indexing.write.aggregate import load_aggregate
from sessions_app.indexing.write.database import CacheLost, Database
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.indexing.write.writer import Writer
from sessions_app.models import Session, SourceRow
from sessions_app.pricing import Prices
from sessions_app.readers import registry
from sessions_app.readers.base import OwningProcess

READING_WORKERS = min(CORES, 8)  # the one writer could not keep up with more
JOB_BYTES = 2 * 2**20
POOL_THRESHOLD_BYTES = 12 * 2**20  # a smaller backlog is read sooner than workers could start
COMMIT_TEXT_BYTES = 14 * 2**20
# A backlog's first commits come soon, to show the newest sessions; later ones are larger.
FIRST_COMMIT_SECONDS, LONGEST_COMMIT_SECONDS = 0.1, 2.0
STEP_SECONDS = 0.02


class Engine:
    def __init__(
        self, serving: bool, since: int, reported: Mapping[str, OwningProcess] | None = None
    ) -> None:
        settings = self.settings = config.load_last_valid(config.ReadingConfig)
        self._configured = configured_stores(settings)
        marks.load()  # marks from a newer version are refused before the cache is touched
        self.database = Database()
        marks.start_inbox()
        self.updater = SessionUpdater(self.database, serving, since)
        self.catalog = StoreCatalog(self.database)
        self.sources = Sources(self.updater, self.catalog, settings.archive.enabled)
        self.backlog = Backlog()
        self._processes = ProcessMonitor(
            self.updater, self.catalog, {} if reported is None else reported
        )
        self._writer = Writer(self.updater, Prices(settings.prices))
        self._pool: WorkerPool[Job] = WorkerPool(READING_WORKERS)
        self._shard_builder = ShardBuilder(self.updater)
        self._scanned_directories: set[str] = set()
        self._committed_at = 0.0
        self._commit_seconds = FIRST_COMMIT_SECONDS

    def close(self) -> None:
        self._pool.stop()
        self._shard_builder.close()
        self.database.close()

    @property
    def has_work(self) -> bool:
        return bool(self.backlog) or self._shard_builder.has_work

    def progress(self) -> Progress:
        return self.backlog.progress() if self.backlog else self._shard_builder.progress()

    def prepare(self) -> None:
        """Update the index for changes to the readers, the config and the marks file."""
        self.database.begin()
        self._reread_for_new_readers()
        if self.database.setting("prices") != self._writer.prices.fingerprint:
            model_calls.reprice(self.database, self._writer.prices)
            self.database.set_setting("prices", self._writer.prices.fingerprint)
        self.sources.move_cached_frames()
        recovery.restore_fullest_copies(self.sources)
        self.sources.register_archives()
        if left := deletion.unfinished(self.updater):
            with suppress(Unavailable):  # a full disk: the next start tries again
                deletion.purge(self.sources, left)
        self.database.begin()
        for directories in self.database.run("SELECT DISTINCT cwd, project_path FROM session"):
            self.updater.add_directories(*directories)
        self.updater.apply_limit_reports()
        self.updater.apply_marks()
        self.commit()

    def recheck_after_start(self) -> None:
        """Recompute the sessions that were running, or unread, when the index was last written."""
        self._processes.refresh(live=False)
        self._save_store_locations()
        # Separate queries, since each has its own index.
        for where in ("process IS NOT NULL", f"status = '{Status.ACTIVE}'", "to_review"):
            self.updater.recompute_where(where, live=False)

    def scan(self, *readers: str) -> None:
        """Scan every store, or those of the given readers, and queue what has changed."""
        self.database.begin()
        stores = dict.fromkeys([*self._configured, *self.catalog.stores])
        if not readers:
            stores |= dict.fromkeys(project_stores(self.updater.directories.values()))
            self._scanned_directories.update(self.updater.directories.values())
        source_ids: set[str] = set()
        for store in stores:
            if not readers or store.reader in readers:
                source_ids |= self.catalog.scan(store)
        if not readers:
            self.sources.check_archives(skipped=self._pool.job_ids | self.updater.marks.deleted)
            self._shard_builder.retry()
        indexed = self.database.run(
            "SELECT id, reader FROM source WHERE NOT missing OR signature = ''"
        )
        known = [each for each, reader in indexed if not readers or reader in readers]
        # In the table's order, since it may be larger than the page cache.
        for source_id in [*known, *source_ids.difference(known)]:
            self._queue(source_id, urgent=source_id.startswith(removal.JOURNAL_PREFIX))
        self._save_store_locations()

    def queue_changed_file(self, store: Store, changed: Path) -> bool:
        """Queue the sources that a changed file belongs to, ahead of the backlog. True if any."""
        self.database.begin()
        problems = len(self.catalog.problems[store])
        source_ids = self.catalog.locate(store, changed)
        for source_id in source_ids:
            self._queue(source_id, urgent=len(self.backlog.urgent) < MAX_URGENT)
        if len(self.catalog.problems[store]) != problems:
            self._save_store_locations()
        return bool(source_ids)

    def full_scan(self) -> None:
        """The periodic pass, which catches whatever the file events missed."""
        self.updater.eraser.retry()
        self.scan()
        self.recheck_statuses()

    def queue_journal(self, session_id: str) -> None:
        self.queue_changed_file(
            Store(registry.JOURNAL, paths.journals()), paths.journal(session_id)
        )

    def queue_transcripts(self, session_id: str) -> set[str]:
        """Queue the agent's own transcripts of a session's tree, and return their source ids."""
        sources = self.database.find(
            SourceRow,
            "row IN (SELECT source_id FROM session WHERE root_id ="
            " (SELECT root_id FROM session WHERE id = ?))",
            session_id,
        )
        self._queue_files(sources)
        source_ids = {source.id for source in sources}
        if unread := self.database.first(Session, "id = ? AND source_id IS NULL", session_id):
            # Its transcript has not been seen yet, so the path is unknown.
            source_ids.add(unread.store_id)
            if (driven := load_aggregate(unread).driven) and driven.reader:
                self.scan(driven.reader)
        return source_ids

    def poll_active_sources(self) -> None:
        active = "row IN (SELECT source_id FROM session WHERE status = ?)"
        self._queue_files(self.database.find(SourceRow, active, Status.ACTIVE))

    def _queue_files(self, sources: list[SourceRow]) -> None:
        for source in sources:
            store = Store(source.reader, Path(source.root), source.label)
            if store in self.catalog.problems:
                self.queue_changed_file(store, Path(source.path))

    def has_read(self, source_ids: Iterable[str]) -> bool:
        return not any(source_id in self.backlog for source_id in source_ids)

    def has_read_journals(self) -> bool:
        return not any(each.startswith(removal.JOURNAL_PREFIX) for each in self.backlog.urgent)

    def activities(self) -> set[Activity]:
        """What the active sessions are doing."""
        found = "SELECT DISTINCT activity FROM session WHERE status = ?"
        return set(map(Activity, self.database.column(found, Status.ACTIVE)))

    def apply_marks(self) -> None:
        self.updater.apply_marks()

    def check_database(self, thoroughly: bool = False) -> None:
        """Raise CacheLost if the index file was deleted or replaced, or (slow) is corrupt."""
        if not self.database.still_in_place() or (thoroughly and not database.is_intact()):
            raise CacheLost
        if thoroughly:
            self._shard_builder.retry(thoroughly=True)

    def look_for_processes(self) -> None:
        self.database.begin()
        self._processes.refresh(live=True)
        self.updater.has_unmatched_session = False

    def recheck_statuses(self) -> None:
        """Recompute the statuses that change without a write: by process exit or timeout."""
        self.look_for_processes()
        self.updater.apply_limit_reports()
        self.updater.recompute_where("recheck_at <= ?", clock.now())

    def step(self) -> None:
        """Read the urgent sources and a little of the backlog, and commit if it is time."""
        urgent = bool(self.backlog.urgent)
        self.read_urgent()
        if urgent:
            if self.updater.has_unmatched_session:
                self.look_for_processes()
            self.commit()
        had_backlog = bool(self.backlog)
        self._read_backlog()
        if not self.backlog:
            if had_backlog:  # a guess needs the sessions
                self.look_for_processes()
            self._commit_seconds = FIRST_COMMIT_SECONDS
            if self._pool.started:
                self._pool.stop()
                self.commit()
                self.database.checkpoint()
            self._scan_project_stores()
        self._commit_if_due()
        self._shard_builder.step(is_reading=bool(self.backlog), timeout=STEP_SECONDS)

    def _commit_if_due(self) -> None:
        buffered = self.updater.fulltext.buffered_bytes
        waited = time.monotonic() - self._committed_at
        if not self.backlog:
            self.commit()
        elif buffered > COMMIT_TEXT_BYTES or waited > self._commit_seconds:
            self.commit()
            if buffered:  # otherwise the time was not spent on reading
                self._commit_seconds = min(2 * self._commit_seconds, LONGEST_COMMIT_SECONDS)

    def commit(self) -> None:
        self.updater.commit()
        self._committed_at = time.monotonic()

    def finish_running(self) -> None:
        """Wait for the workers' jobs and apply them, so that no archive is being written."""
        self.database.begin()
        while self._pool.job_ids:
            self._take_batches()

    def purge(self, session_ids: set[str]) -> None:
        """Remove sessions that are marked as deleted. A parent that held one is read again."""
        for source_id in deletion.purge(self.sources, session_ids):
            self._queue(source_id, urgent=True)
        self.read_urgent()
        self.commit()

    def erase_step(self) -> bool:
        """Erase a little of what deletions have left in the file. Return whether more is due."""
        if self.updater.eraser.is_due:
            self.commit()
            self.updater.eraser.step()
        return self.updater.eraser.is_due

    def _queue(self, source_id: str, urgent: bool = False) -> None:
        """Bring a source's row up to date with its files, and queue it if it has unread data.

        Urgent sources are read in this process, ahead of the backlog. One that can only be read
        in one large piece would stall the server, so it goes to the workers instead.
        """
        if source_id in self._pool.job_ids:
            return  # queued again when its batch is applied
        if not self.sources.is_up_to_date(source_id):
            self.sources.handle_missing_files(source_id)
            if self.sources.needs_reading(source_id):
                self._add_to_backlog(source_id, urgent)
                return
        self.backlog.finish(source_id)

    def _add_to_backlog(self, source_id: str, urgent: bool) -> None:
        copies = self.catalog.copies(source_id)
        source = copies[0].source if copies else None
        whole_bytes = source.size if source and self.sources.is_read_whole(source_id, source) else 0
        if urgent and whole_bytes <= POOL_THRESHOLD_BYTES:
            self.backlog.urgent[source_id] = None
        elif source:
            unread = whole_bytes or self.sources.unread_bytes(source_id, source.size)
            self.backlog.add(source_id, source.modified, unread)
        else:
            self.backlog.add(source_id, 0, JOB_BYTES // 4)

    def read_urgent(self) -> None:
        self.database.begin()
        # Journals first: they tell which of the agents' sessions are Sessionyard's own.
        for source_id in sorted(
            self.backlog.urgent, key=lambda each: not each.startswith(removal.JOURNAL_PREFIX)
        ):
            del self.backlog.urgent[source_id]
            if job := self._job(source_id):
                self._apply(job, worker.run(job))
            if self.updater.fulltext.buffered_bytes > COMMIT_TEXT_BYTES:
                self.commit()
                self.database.begin()

    def _read_backlog(self) -> None:
        self.database.begin()
        uses_workers = self._pool.started or self.backlog.bytes_left > POOL_THRESHOLD_BYTES
        while self._pool.has_room() and (source_id := self.backlog.take()):
            if job := self._job(source_id):
                if not uses_workers:
                    self._apply(job, worker.run(job))
                    return
                job.defers_output = True
                self._pool.submit(job)
        self._take_batches()

    def _take_batches(self) -> None:
        deadline = time.monotonic() + STEP_SECONDS
        while self._pool.job_ids and (left := deadline - time.monotonic()) > 0:
            if answer := self._pool.take(left):
                self._apply(*answer)

    def _job(self, source_id: str) -> Job | None:
        if source_id in self._pool.job_ids:
            return None
        unread = self.sources.needs_reading(source_id)
        job = self.sources.job(source_id, JOB_BYTES) if unread else None
        if job is None:
            self.backlog.finish(source_id)
        return job

    def _apply(self, job: Job, batch: Batch) -> None:
        """Write a job's result to the index, and queue the source again if more is left."""
        if batch.storage_error:
            raise Unavailable(f"The archive cannot be written: {batch.storage_error}")
        if job.task is JobKind.PROBE:
            self._apply_probe(job, batch)
            return
        row = self.sources.row(job.id)
        if batch.error and row:
            row.error = batch.error
            self.database.save(row)
        if batch.error or row is None:
            self.backlog.finish(job.id)  # the next change or scan tries again
            return
        if row.archive_size != job.archive_size:
            pass  # it was cleared while being read
        elif batch.restart or batch.archive_short or batch.comparison:
            if self._restart_source(row, job, batch):
                return
        else:
            if batch.fetched:
                self.sources.set_current_file(row, job.header)
            if not row.archive_size:
                self._record_reader_version(row.reader)
            self._writer.apply(row, job, batch)
            if not batch.more and job.id in self._writer.with_deleted_subagents:
                self._writer.with_deleted_subagents.remove(job.id)
                if deletion.remove_inline_records(self.sources, row) and self._read_now(job.id):
                    return
        self.backlog.advance(job.id, batch.bytes_read)
        self._queue(job.id, urgent=job.header.reader == registry.JOURNAL)
        while self._writer.to_reread:
            self._queue(self._writer.to_reread.pop(), urgent=True)

    def _restart_source(self, row: SourceRow, job: Job, batch: Batch) -> bool:
        """Handle a source that no longer continues its archive.

        An agent's transcript is first compared with the archive, which may be the fuller copy.
        Journals and imports are simply read again. Returns whether the source's next job has
        already run.
        """
        self.backlog.finish(job.id)  # its weight is out of date: all of it may be unread now
        if batch.comparison:
            self.sources.apply_comparison(row, job, batch.comparison)
        elif batch.archive_short:
            self.sources.clear(row)
        elif registry.reader(row.reader).archived:
            self.sources.to_compare.add(job.id)
            if job.source and job.source.size > JOB_BYTES:
                return False  # left to the backlog; the archive is shown meanwhile
        else:
            self.sources.clear(row)
            (paths.data_directory() / row.archive).unlink(missing_ok=True)
        return self._read_now(job.id)

    def _read_now(self, source_id: str) -> bool:
        """Read a cleared source before the next commit, which would show its session as gone."""
        job = self._job(source_id)
        if job:
            self._apply(job, worker.run(job))
        return job is not None

    def _apply_probe(self, job: Job, batch: Batch) -> None:
        """Restore a deleted session if it has been prompted since its deletion."""
        self.backlog.finish(job.id)
        if batch.prompted_at > self.updater.marks.deleted_through.get(job.id, batch.prompted_at):
            marks.undelete([job.id])
            self.updater.apply_marks()
        else:
            self.sources.record_probe(job)
        self._queue(job.id)

    def _scan_project_stores(self) -> None:
        """Look for project-local stores in the working directories of new sessions."""
        if len(self._scanned_directories) == len(self.updater.directories):
            return
        new = set(self.updater.directories.values()) - self._scanned_directories
        self._scanned_directories |= new
        self.updater.recompute_where("project = '' AND visible", live=False)
        if stores := set(project_stores(new)) - set(self.catalog.stores):
            for source_id in set().union(*map(self.catalog.scan, stores)):
                self._queue(source_id)
            self._save_store_locations()

    def _reread_for_new_readers(self) -> None:
        """Only readers that have sources are loaded to ask for their version."""
        indexed_with = self.database.setting("readers") or {}
        in_use = self.database.column("SELECT DISTINCT reader FROM source")
        versions = {name: registry.reader(name).version for name in in_use}
        for name, version in versions.items():
            if indexed_with.get(name, version) != version:
                self.updater.fulltext.abandon(name)
                for source in self.database.find(SourceRow, "reader = ?", name):
                    removal.clear_source(self.updater, source, searchable=False)
        if indexed_with != versions:
            self.database.set_setting("readers", versions)

    def _record_reader_version(self, name: str) -> None:
        indexed_with = self.database.setting("readers") or {}
        if name not in indexed_with:
            version = registry.reader(name).version
            self.database.set_setting("readers", indexed_with | {name: version})

    def _save_store_locations(self) -> None:
        """Save the stores' locations and problems for the Sources page."""
        locations = msgspec.json.decode(msgspec.json.encode(self.catalog.locations(), enc_hook=str))
        if locations != self.database.setting(STORE_LOCATIONS):
            self.database.set_setting(STORE_LOCATIONS, locations)
            hub.publish(())


def index_once(
    on_progress: Callable[[Progress], object] = lambda _: None, with_shards: bool = True
) -> None:
    """Bring the index up to date, rebuilding it if damaged. The caller holds the writer lock.

    A caller that does not search may leave the search shards to the next one.
    """
    try:
        _index(on_progress, with_shards)
    except (sqlite3.DatabaseError, CacheLost) as error:
        if not database.is_corruption(error):
            raise
        database.discard()
        _index(on_progress, with_shards)


def _index(on_progress: Callable[[Progress], object], with_shards: bool) -> None:
    with closing(Engine(serving=False, since=clock.now())) as engine:
        engine.prepare()
        engine.scan()
        engine.recheck_after_start()
        while engine.has_work if with_shards else engine.backlog:
            on_progress(engine.progress())
            engine.step()
        while engine.erase_step():
            pass
        engine.commit()
