"""Apply a worker's batch to the index."""

from collections import Counter
from pathlib import PurePath

import msgspec

from sessions_app.archive import frames
from sessions_app.core import paths
from sessions_app.core.items import Title
from sessions_app.indexing.parse.batch import Batch, Job, PendingEntry, SessionDelta, hashed
from sessions_app.indexing.parse.collector import MAX_UNKNOWN_TYPES
from sessions_app.indexing.write import links, model_calls, removal
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate
from sessions_app.indexing.write.database import blank, json_array
from sessions_app.indexing.write.entries import EntryWriter
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import ExternalTitle, Session, SourceRow
from sessions_app.pricing import Prices
from sessions_app.readers.base import session_id
from sessions_app.readers.registry import IMPORT, JOURNAL


class Writer:
    def __init__(self, ledger: SessionUpdater, prices: Prices) -> None:
        self.ledger, self.database, self.prices = ledger, ledger.database, prices
        self.hosting_deleted: set[str] = set()  # sources with a deleted subagent's records
        self.displaced: list[str] = []  # sources that must be read again

    def apply(self, source: SourceRow, job: Job, batch: Batch) -> None:
        _advance(source, job, batch)
        self.database.save(source)
        for portion in batch.portions:
            if source.reader == JOURNAL and portion.key != source.key:
                self._apply_subagent_text(source, portion)
            elif source.reader == JOURNAL:
                self._apply_journal(source, portion)
            else:
                self._apply_store(source, job, portion)
        for title in batch.captions:
            self._add_caption(source, title)

    def _apply_store(self, source: SourceRow, job: Job, portion: SessionDelta) -> None:
        own = portion.key == source.key
        store_id = source.id if own else session_id(source.reader, portion.key)
        if store_id in self.ledger.marks.deleted:
            self.hosting_deleted.add(source.id)
            return
        session = self.database.first(Session, "store_id = ?1 OR id = ?1", store_id)
        session = session or self.ledger.new_session(store_id)
        notes = load_aggregate(session)
        notes.store.merge(portion.summary)
        notes.native_id = source.native_id if own else portion.key
        notes.folder = str(PurePath(source.path).parent)
        notes.modified = job.source.modified if job.source else notes.modified
        facts = notes.store.facts
        parent = facts.parent_key and session_id(source.reader, facts.parent_key)
        session.source_id = source.row
        session.agent = facts.agent or source.reader
        session.parent_ref = facts.parent_id or parent or ""
        session.held_in, session.store_label = held_in(source), source.label
        self._take_caption(notes, portion)
        live = max(notes.store.updated_at or 0, notes.modified) >= self.ledger.since
        self._write(source, session, notes, portion, live)

    def _apply_journal(self, source: SourceRow, portion: SessionDelta) -> None:
        session = self.database.first(Session, "id = ?", source.key)
        if not (session or portion.driven):
            return
        session = session or self.ledger.new_session(source.key)
        notes = load_aggregate(session)
        notes.journal.merge(portion.summary)
        driven = notes.driven = portion.driven or notes.driven
        session.held_in = session.held_in or "local"
        if driven and driven.reader and driven.native_id:
            self._adopt(session, session_id(driven.reader, driven.native_id))
        for event in portion.announcements:
            if event.time >= self.ledger.since:
                self.ledger.announce(event.type, session.id, event.data, event.time)
        live = bool(driven and driven.updated_at >= self.ledger.since)
        self._write(source, session, notes, portion, live)

    def _apply_subagent_text(self, source: SourceRow, portion: SessionDelta) -> None:
        """Add what a stopped native subagent had streamed, which only its host's journal has."""
        if portion.key not in self.ledger.marks.deleted:
            session = self.database.first(Session, "id = ?", portion.key)
            session = session or self.ledger.new_session(portion.key)
            notes = load_aggregate(session)
            notes.journal.merge(portion.summary)
            live = (portion.summary.updated_at or 0) >= self.ledger.since
            self._write(source, session, notes, portion, live)

    def _adopt(self, session: Session, store_id: str) -> None:
        """Make the agent's own session this one. It may have been indexed by itself already."""
        if session.store_id == store_id:
            return
        session.store_id = store_id
        for source in self.database.find(SourceRow, "id = ?", store_id):
            removal.clear_source(self.ledger, source)
            self.displaced.append(source.id)

    def _write(
        self,
        source: SourceRow,
        session: Session,
        notes: SessionAggregate,
        portion: SessionDelta,
        live: bool,
    ) -> None:
        links.add_child_links(self.database, session, portion.claims)
        entries = EntryWriter(self.ledger.fulltext, source, session, notes)
        entries.write(portion)
        contested = model_calls.add_calls(
            self.database, self.prices, session, notes, entries.spends
        )
        self.ledger.settle(session, notes, portion.claims, live, changed=True)
        if contested:
            for sharer in model_calls.assign_shared_calls(self.database, [session.row]):
                self.ledger.touch(sharer)

    def _take_caption(self, notes: SessionAggregate, portion: SessionDelta) -> None:
        if not self.database.value("SELECT 1 FROM caption"):
            return
        keys = json_array(step.key for step in portion.steps if isinstance(step, PendingEntry))
        where = "entry_key IN (SELECT value FROM json_each(?)) ORDER BY id"
        for caption in self.database.find(ExternalTitle, where, keys):
            notes.caption = Title(caption.text, caption.rank)

    def _add_caption(self, source: SourceRow, title: Title) -> None:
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
            notes = load_aggregate(session)
            notes.caption = Title(title.text, title.rank)
            self.ledger.settle(session, notes, live=False)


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
