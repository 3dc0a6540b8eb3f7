"""Remove a source's rows from the index, so that it can be read again."""

from sessions_app.archive.loader import RecordLoader
from sessions_app.core import clock
from sessions_app.indexing.write import model_calls
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.entries import find_rows, unindex
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import Session, SourceRow
from sessions_app.readers.registry import JOURNAL

_BUFFERED_TEXT_BYTES = 16 * 2**20
JOURNAL_PREFIX = f"{JOURNAL}-"


def journal_source_id(session_id: str) -> str:
    return JOURNAL_PREFIX + session_id


def clear_source(updater: SessionUpdater, source: SourceRow, searchable: bool = True) -> None:
    """Remove all that was read from a source. Its archive stays, and is read first next time.

    A journal holds entries of its own session and of that session's stopped native subagents.
    `searchable` is false if the source's search rows, outside shards, have been abandoned.
    """
    database = updater.database
    if source.reader == JOURNAL:
        ids = json_array([source.key, *source.subagent_ids])
        rows = database.column(
            "SELECT row FROM session WHERE id IN (SELECT value FROM json_each(?))", ids
        )
    else:
        rows = database.column("SELECT row FROM session WHERE source_id = ?", source.row)
    # Each row is fetched when its turn comes: clearing a parent changes its children.
    for row in rows:
        for session in database.find(Session, "row = ?", row):
            clear_session(updater, session, source, searchable)
    database.run("DELETE FROM external_title WHERE source_id = ?", source.row)
    source.archive_size = source.size_read = source.record_count = source.skipped_lines = 0
    source.cursor = source.state = b""
    source.signature, source.unknown_types, source.partial = "", {}, False
    source.compared, source.subagent_ids = {}, []
    database.save(source)


def drop_source(updater: SessionUpdater, source: SourceRow) -> None:
    clear_source(updater, source)
    updater.database.run("DELETE FROM source WHERE row = ?", source.row)


def clear_session(
    updater: SessionUpdater, session: Session, source: SourceRow, searchable: bool
) -> None:
    """Remove one source's share of a session. The row stays while another source has a share."""
    database, aggregate = updater.database, load_aggregate(session)
    scope = ("WHERE session_id = ? AND source_id = ?", session.row, source.row)
    loader = RecordLoader()
    indexed = scope[0] if searchable else f"{scope[0]} AND shard IS NOT NULL"
    for row in list(find_rows(database, indexed, *scope[1:])):
        unindex(updater.fulltext, loader, source, row)
        if updater.fulltext.buffered_bytes > _BUFFERED_TEXT_BYTES:
            updater.fulltext.flush()
    database.run(f"DELETE FROM entry {scope[0]}", *scope[1:])
    database.run(
        "DELETE FROM file_touch WHERE session_id = ?1"
        " AND seq NOT IN (SELECT seq FROM entry WHERE session_id = ?1)",
        session.row,
    )
    sharers = model_calls.sessions_sharing_calls(database, session.row)
    if source.reader == JOURNAL:
        aggregate.journal, aggregate.driven, session.driven = SessionAggregate().journal, None, None
    else:
        aggregate = SessionAggregate(journal=aggregate.journal, driven=aggregate.driven)
        session.source_id = None
    if session.source_id is None:
        for table in ("model_call", "child_link"):
            database.run(f"DELETE FROM {table} WHERE session_id = ?", session.row)
    last = "SELECT coalesce(max(seq) + 1, 0) FROM entry WHERE session_id = ?"
    session.entry_count = database.value(last, session.row)
    session.epoch = max(clock.now(), session.epoch + 1)
    model_calls.recount(database, session, aggregate)
    updater.recompute(session, aggregate, live=False, changed=True)
    if session.source_id is None and aggregate.driven is None and not session.entry_count:
        updater.fulltext.set_title(session.row, "")
        database.run("DELETE FROM session WHERE row = ?", session.row)
    for sharer in model_calls.assign_shared_calls(database, sharers):
        updater.mark_changed(sharer)
