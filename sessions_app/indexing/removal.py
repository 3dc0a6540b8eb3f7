"""Take a source out of the index, to read it again; or delete sessions for good."""

import shutil
from pathlib import Path

from sessions_app import clock, paths
from sessions_app.bundles.layout import INCOMING
from sessions_app.indexing import spend
from sessions_app.indexing.content import RecordLoader
from sessions_app.indexing.database import listed
from sessions_app.indexing.entry_rows import find_rows, unindex
from sessions_app.indexing.ledger import Ledger
from sessions_app.indexing.notes import Notes, notes_of
from sessions_app.models import Session, SourceRow
from sessions_app.signals import session_deleted
from sessions_app.stores.registry import JOURNAL

_HELD_TEXT_BYTES = 16 * 2**20
JOURNAL_PREFIX = f"{JOURNAL}-"


def journal_source_id(session_id: str) -> str:
    return JOURNAL_PREFIX + session_id


def clear_source(ledger: Ledger, source: SourceRow, searchable: bool = True) -> None:
    """Forget what was read from a source. Its archive stays, and is read first the next time."""
    database = ledger.database
    if source.reader == JOURNAL:
        sessions = database.find(Session, "id = ?", source.key)
    else:
        sessions = database.find(Session, "source_id = ?", source.row)
    for session in sessions:
        _clear_session(ledger, session, source, searchable)
    database.run("DELETE FROM caption WHERE source_id = ?", source.row)
    source.archive_size = source.size_read = source.record_count = source.skipped_lines = 0
    source.cursor = source.state = b""
    source.signature, source.unknown_types = "", {}
    database.save(source)


def drop_source(ledger: Ledger, source: SourceRow) -> None:
    clear_source(ledger, source)
    ledger.database.run("DELETE FROM source WHERE row = ?", source.row)


def set_aside(source: SourceRow) -> None:
    """Keep the archive of a transcript that was replaced; it may be the only copy."""
    archive = paths.own() / source.archive
    if archive.exists():
        archive.rename(archive.with_name(f"{source.id}.{clock.now()}.replaced"))


def finish_deletions(ledger: Ledger) -> None:
    """Complete what a crash has cut short."""
    held = ledger.database.column("SELECT id FROM source UNION SELECT id FROM session")
    held += [journal.stem for journal in paths.journals().glob("*.jsonl")]
    if left := ledger.marks.deleted & {each.removeprefix(JOURNAL_PREFIX) for each in held}:
        purge(ledger, left)


def purge(ledger: Ledger, session_ids: set[str]) -> None:
    """Remove all that is held of these sessions. It is safe to repeat after a crash."""
    database = ledger.database
    database.run("PRAGMA secure_delete=ON")
    source_ids = listed(session_ids | set(map(journal_source_id, session_ids)))
    sources = database.find(SourceRow, "id IN (SELECT value FROM json_each(?))", source_ids)
    for source in sources:
        clear_source(ledger, source)
    readers = {source.reader for source in sources}
    # What is left has no source of its own: it lies inside its parent's file.
    for session in database.find(
        Session, "id IN (SELECT value FROM json_each(?))", listed(session_ids)
    ):
        for source in database.find(SourceRow, "row = ?", session.source_id):
            _clear_session(ledger, session, source, searchable=True)
            readers.add(source.reader)
    database.run(
        "UPDATE event SET data = '{}' WHERE session_id IN (SELECT value FROM json_each(?))",
        listed(session_ids),
    )
    ledger.fulltext.erase_removed(readers)
    ledger.commit()
    for session_id in session_ids:
        session_deleted.send(None, session_id=session_id)
        _remove_files(session_id)
    database.run("DELETE FROM source WHERE id IN (SELECT value FROM json_each(?))", source_ids)
    database.run("PRAGMA secure_delete=OFF")
    database.run("PRAGMA temp_store=FILE")
    database.run("VACUUM")  # pages that were freed earlier may still hold its words
    database.run("PRAGMA temp_store=MEMORY")
    database.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _remove_files(session_id: str) -> None:
    files: list[Path] = [paths.journal(session_id)]
    for folder in (paths.archive(), paths.cached_frames()):
        for name in (session_id, journal_source_id(session_id)):
            files += folder.glob(f"*/{name}.*")
    if paths.journal(session_id).exists():
        shutil.rmtree(paths.bundles() / session_id, ignore_errors=True)
    for folder in (paths.imports(), paths.imports() / INCOMING):
        shutil.rmtree(folder / session_id, ignore_errors=True)
    for file in files:
        file.unlink(missing_ok=True)


def _clear_session(ledger: Ledger, session: Session, source: SourceRow, searchable: bool) -> None:
    database, notes = ledger.database, notes_of(session)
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
    sharers = spend.sharers(database, session.row)
    if source.reader == JOURNAL:
        notes.journal, notes.driven, session.driven = Notes().journal, None, None
    else:
        notes = Notes(journal=notes.journal, driven=notes.driven)
        session.source_id = None
    if session.source_id is None:
        for table in ("model_call", "spawn"):
            database.run(f"DELETE FROM {table} WHERE session_id = ?", session.row)
    last = "SELECT coalesce(max(seq) + 1, 0) FROM entry WHERE session_id = ?"
    session.entry_count = database.value(last, session.row)
    session.epoch = max(clock.now(), session.epoch + 1)
    spend.recount(database, session, notes)
    ledger.settle(session, notes, live=False, changed=True)
    if session.source_id is None and notes.driven is None:
        ledger.fulltext.set_title(session.row, "")
        database.run("DELETE FROM session WHERE row = ?", session.row)
    for sharer in spend.settle_ownership(database, sharers):
        ledger.touch(sharer)
