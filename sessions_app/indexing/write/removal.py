"""Take a source out of the index, so that it can be read again."""

from sessions_app.archive.loader import RecordLoader
from sessions_app.core import clock
from sessions_app.indexing.write import model_calls
from sessions_app.indexing.write.aggregate import SessionAggregate, load_aggregate
from sessions_app.indexing.write.entries import find_rows, unindex
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import Session, SourceRow
from sessions_app.readers.registry import JOURNAL

_HELD_TEXT_BYTES = 16 * 2**20
JOURNAL_PREFIX = f"{JOURNAL}-"


def journal_source_id(session_id: str) -> str:
    return JOURNAL_PREFIX + session_id


def clear_source(ledger: SessionUpdater, source: SourceRow, searchable: bool = True) -> None:
    """Forget what was read from a source. Its archive stays, and is read first the next time."""
    database = ledger.database
    if source.reader == JOURNAL:
        # A journal also holds what the native subagents of its session had streamed.
        sessions = database.find(
            Session,
            "id = ?1 OR row IN (SELECT row FROM session s WHERE"
            " (source_id IS NULL OR root_id = (SELECT root_id FROM session WHERE id = ?1))"
            " AND EXISTS (SELECT 1 FROM entry WHERE session_id = s.row AND source_id = ?2))",
            *(source.key, source.row),
        )
    else:
        sessions = database.find(Session, "source_id = ?", source.row)
    for session in sessions:
        clear_session(ledger, session, source, searchable)
    database.run("DELETE FROM caption WHERE source_id = ?", source.row)
    source.archive_size = source.size_read = source.record_count = source.skipped_lines = 0
    source.cursor = source.state = b""
    source.signature, source.unknown_types, source.partial = "", {}, False
    source.compared = {}
    database.save(source)


def drop_source(ledger: SessionUpdater, source: SourceRow) -> None:
    clear_source(ledger, source)
    ledger.database.run("DELETE FROM source WHERE row = ?", source.row)


def clear_session(
    ledger: SessionUpdater, session: Session, source: SourceRow, searchable: bool
) -> None:
    database, notes = ledger.database, load_aggregate(session)
    scope = ("WHERE session_id = ? AND source_id = ?", session.row, source.row)
    loader = RecordLoader()
    for row in list(find_rows(database, *scope)) if searchable else ():
        unindex(ledger.fulltext, loader, source, row)
        if ledger.fulltext.held_bytes > _HELD_TEXT_BYTES:
            ledger.fulltext.flush()
    database.run(f"DELETE FROM entry {scope[0]}", *scope[1:])
    database.run(
        "DELETE FROM file_touch WHERE session_id = ?1"
        " AND seq NOT IN (SELECT seq FROM entry WHERE session_id = ?1)",
        session.row,
    )
    sharers = model_calls.sessions_sharing_calls(database, session.row)
    if source.reader == JOURNAL:
        notes.journal, notes.driven, session.driven = SessionAggregate().journal, None, None
    else:
        notes = SessionAggregate(journal=notes.journal, driven=notes.driven)
        session.source_id = None
    if session.source_id is None:
        for table in ("model_call", "spawn"):
            database.run(f"DELETE FROM {table} WHERE session_id = ?", session.row)
    last = "SELECT coalesce(max(seq) + 1, 0) FROM entry WHERE session_id = ?"
    session.entry_count = database.value(last, session.row)
    session.epoch = max(clock.now(), session.epoch + 1)
    model_calls.recount(database, session, notes)
    ledger.settle(session, notes, live=False, changed=True)
    if session.source_id is None and notes.driven is None and not session.entry_count:
        ledger.fulltext.set_title(session.row, "")
        database.run("DELETE FROM session WHERE row = ?", session.row)
    for sharer in model_calls.assign_shared_calls(database, sharers):
        ledger.touch(sharer)
