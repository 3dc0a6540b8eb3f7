"""Apply a worker's batch to the index."""

from collections import Counter
from pathlib import PurePath

import msgspec

from sessions_app.archive import frames
from sessions_app.core import paths
from sessions_app.core.items import Quota, Title
from sessions_app.indexing.parse.batch import Batch, Job, PendingEntry, SessionDelta, hashed
from sessions_app.indexing.parse.collector import MAX_UNKNOWN_TYPES
from sessions_app.indexing.write import links, model_calls, removal
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate
from sessions_app.indexing.write.database import blank, json_array
from sessions_app.indexing.write.entries import EntryWriter
from sessions_app.indexing.write.quotas import record_quotas
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import ExternalTitle, Session, SourceRow
from sessions_app.pricing import Prices
from sessions_app.readers.base import session_id
from sessions_app.readers.registry import IMPORT, JOURNAL


class Writer:
    def __init__(self, updater: SessionUpdater, prices: Prices) -> None:
        self.updater, self.database, self.prices = updater, updater.database, prices
        self.with_deleted_subagents: set[str] = set()  # sources with a deleted subagent's records
        self.to_reread: list[str] = []  # sources that must be read again

    def apply(self, source: SourceRow, job: Job, batch: Batch) -> None:
        _advance(source, job, batch)
        self.database.save(source)
        for delta in batch.deltas:
            if source.reader == JOURNAL and delta.key != source.key:
                self._apply_subagent_text(source, delta)
            elif source.reader == JOURNAL:
                self._apply_journal(source, delta)
            else:
                self._apply_store(source, job, delta)
        for title in batch.external_titles:
            self._add_external_title(source, title)

    def _apply_store(self, source: SourceRow, job: Job, delta: SessionDelta) -> None:
        own = delta.key == source.key
        store_id = source.id if own else session_id(source.reader, delta.key)
        if store_id in self.updater.marks.deleted:
            self.with_deleted_subagents.add(source.id)
            return
        session = self.database.first(Session, "store_id = ?1 OR id = ?1", store_id)
        session = session or self.updater.new_session(store_id)
        aggregate = load_aggregate(session)
        aggregate.store.merge(delta.summary)
        aggregate.native_id = source.native_id if own else delta.key
        aggregate.folder = str(PurePath(source.path).parent)
        aggregate.modified = job.source.modified if job.source else aggregate.modified
        facts = aggregate.store.facts
        parent = facts.parent_key and session_id(source.reader, facts.parent_key)
        session.source_id = source.row
        session.agent = facts.agent or source.reader
        session.parent_ref = facts.parent_id or parent or ""
        session.held_in, session.store_label = held_in(source), source.label
        self._apply_external_title(aggregate, delta)
        if delta.summary.facts.quotas and not source.label:  # another machine, another account
            record_quotas(self.database, session.agent, delta.summary.facts.quotas)
        live = max(aggregate.store.updated_at or 0, aggregate.modified) >= self.updater.since
        self._write(source, session, aggregate, delta, live)

    def _apply_journal(self, source: SourceRow, delta: SessionDelta) -> None:
        session = self.database.first(Session, "id = ?", source.key)
        if not (session or delta.driven):
            return
        session = session or self.updater.new_session(source.key)
        aggregate = load_aggregate(session)
        aggregate.journal.merge(delta.summary)
        driven = aggregate.driven = delta.driven or aggregate.driven
        session.held_in = session.held_in or "local"
        if driven and driven.reader and driven.native_id:
            self._attach_transcript(session, session_id(driven.reader, driven.native_id))
        if delta.driven and (quotas := delta.driven.details.get("quotas")):
            readings = msgspec.convert(quotas, list[Quota])
            record_quotas(self.database, delta.driven.agent, readings)
        for event in delta.events:
            if event.time >= self.updater.since:
                self.updater.emit_event(event.type, session.id, event.data, event.time)
        live = bool(driven and driven.updated_at >= self.updater.since)
        self._write(source, session, aggregate, delta, live)

    def _apply_subagent_text(self, source: SourceRow, delta: SessionDelta) -> None:
        """Add what a stopped native subagent had streamed, which only its host's journal has."""
        if delta.key not in self.updater.marks.deleted:
            if delta.key not in source.subagent_ids:
                source.subagent_ids.append(delta.key)
                self.database.save(source)
            session = self.database.first(Session, "id = ?", delta.key)
            session = session or self.updater.new_session(delta.key)
            aggregate = load_aggregate(session)
            aggregate.journal.merge(delta.summary)
            live = (delta.summary.updated_at or 0) >= self.updater.since
            self._write(source, session, aggregate, delta, live)

    def _attach_transcript(self, session: Session, store_id: str) -> None:
        """Attach the agent's transcript to a driven session, undoing any separate indexing."""
        if session.store_id == store_id:
            return
        session.store_id = store_id
        for source in self.database.find(SourceRow, "id = ?", store_id):
            removal.clear_source(self.updater, source)
            self.to_reread.append(source.id)

    def _write(
        self,
        source: SourceRow,
        session: Session,
        aggregate: SessionAggregate,
        delta: SessionDelta,
        live: bool,
    ) -> None:
        links.add_child_links(self.database, session, delta.child_links)
        entries = EntryWriter(self.updater.fulltext, source, session, aggregate)
        entries.write(delta)
        has_shared_calls = model_calls.add_calls(
            self.database, self.prices, session, aggregate, entries.pending_calls
        )
        self.updater.recompute(session, aggregate, delta.child_links, live, changed=True)
        if has_shared_calls:
            for sharer in model_calls.assign_shared_calls(self.database, [session.row]):
                self.updater.mark_changed(sharer)

    def _apply_external_title(self, aggregate: SessionAggregate, delta: SessionDelta) -> None:
        if not self.database.value("SELECT 1 FROM external_title"):
            return
        keys = json_array(step.key for step in delta.steps if isinstance(step, PendingEntry))
        where = "entry_key IN (SELECT value FROM json_each(?)) ORDER BY id"
        for external_title in self.database.find(ExternalTitle, where, keys):
            aggregate.external_title = Title(external_title.text, external_title.rank)

    def _add_external_title(self, source: SourceRow, title: Title) -> None:
        key, folder = hashed(title.entry_key), f"{PurePath(source.path).parent}/"
        self.database.save(
            blank(
                ExternalTitle, source_id=source.row, entry_key=key, text=title.text, rank=title.rank
            )
        )
        for session in self.database.find(
            Session,
            "source_id IN (SELECT row FROM source WHERE substr(path, 1, length(?1)) = ?1)"
            " AND EXISTS (SELECT 1 FROM entry WHERE session_id = session.row AND key = ?2)",
            *(folder, key),
        ):
            aggregate = load_aggregate(session)
            aggregate.external_title = Title(title.text, title.rank)
            self.updater.recompute(session, aggregate, live=False)


def held_in(source: SourceRow) -> str:
    if source.reader == IMPORT:
        return "import"
    if source.missing:
        return "archive"
    return "extra" if source.label else "local"


def _advance(source: SourceRow, job: Job, batch: Batch) -> None:
    source.archive_size, source.state = batch.archive_size, batch.state
    source.archive_stamp = frames.stamp(paths.data_directory() / source.archive)
    source.partial |= batch.partial
    source.cursor = msgspec.msgpack.encode(batch.cursor)
    source.record_count += batch.record_count
    source.skipped_lines += batch.skipped_lines
    unknown = Counter(source.unknown_types) + Counter(batch.unknown_types)
    source.unknown_types = dict(unknown.most_common(MAX_UNKNOWN_TYPES))
    source.error = ""
    source.size_read += batch.bytes_read
    if not batch.more:
        source.signature = job.source.signature if job.source else "archive"
        source.size_read = job.source.size if job.source else 0
