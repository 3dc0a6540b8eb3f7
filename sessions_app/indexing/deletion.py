"""Delete sessions permanently: their rows and their files. write.erasing finishes the job."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from sessions_app.archive import frames
from sessions_app.bundle_format.layout import INCOMING
from sessions_app.core import paths
from sessions_app.core.errors import Unavailable
from sessions_app.indexing.parse import copies
from sessions_app.indexing.scan.sources import Sources
from sessions_app.indexing.write import removal, vector_cache
from sessions_app.indexing.write.database import is_out_of_space, json_array
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import Session, SourceRow
from sessions_app.signals import session_deleted

_IN_LIST = "IN (SELECT value FROM json_each(?))"


def unfinished(updater: SessionUpdater) -> set[str]:
    """The deleted sessions that still have rows or a journal, as after a crash."""
    ids = updater.database.column("SELECT id FROM source UNION SELECT id FROM session")
    ids += [journal.stem for journal in paths.journals().glob("*.jsonl")]
    return updater.marks.deleted & {each.removeprefix(removal.JOURNAL_PREFIX) for each in ids}


def purge(sources: Sources, session_ids: set[str]) -> set[str]:
    """Remove the rows and files of these sessions. Safe to repeat after a crash.

    Returns the sources that held one of them inline, and have to be read again.

    Rows normally go first, because removing words from the search tables needs the archived text.
    If the disk is too full for that, the files are removed and the rows are tried again.
    """
    updater = sources.updater
    updater.commit()
    for _ in range(2):
        try:
            return _purge(sources, session_ids)
        except sqlite3.OperationalError as error:
            if not is_out_of_space(error):
                raise
            updater.database.rollback()
            updater.fulltext.discard_buffered()
            _remove_files(session_ids)
    raise Unavailable(
        "The session's files were deleted, but the disk is too full to update the index. "
        "It stays listed until Sessionyard is restarted with free disk space."
    )


def _purge(sources: Sources, session_ids: set[str]) -> set[str]:
    database = sources.database
    source_ids = json_array(session_ids | set(map(removal.journal_source_id, session_ids)))
    sources.updater.apply_marks()
    hosts = _clear_rows(sources.updater, session_ids, source_ids)
    sources.updater.commit()
    _remove_files(session_ids)
    database.run(f"DELETE FROM source WHERE id {_IN_LIST}", source_ids)
    database.begin()
    return {host.id for host in hosts if remove_inline_records(sources, host)}


def remove_inline_records(sources: Sources, host: SourceRow) -> bool:
    """Rewrite a source's archives without the deleted subagents that were recorded inside it.

    Returns whether the source was cleared for that, and has to be read again.
    """
    path, deleted = paths.data_directory() / host.archive, sources.updater.marks.deleted
    for earlier in path.parent.glob(f"{host.id}.*.replaced"):
        if temporary := copies.write_without(earlier, deleted):
            frames.replace(earlier, temporary)
    if temporary := copies.write_without(path, deleted):
        sources.clear(host)
        frames.replace(path, temporary)
    return temporary is not None


def _clear_rows(updater: SessionUpdater, session_ids: set[str], source_ids: str) -> list[SourceRow]:
    """Remove these sessions' rows, and return the other sources that held some of them."""
    database = updater.database
    own = database.find(SourceRow, f"id {_IN_LIST}", source_ids)
    for source in own:
        removal.clear_source(updater, source)
    hosts = {}
    for session in database.find(Session, f"id {_IN_LIST}", json_array(session_ids)):
        holding = "row = ? OR row IN (SELECT source_id FROM entry WHERE session_id = ?)"
        for source in database.find(SourceRow, holding, session.source_id, session.row):
            removal.clear_session(updater, session, source, searchable=True)
            hosts[source.id] = source
    database.run(
        f"UPDATE event SET data = '{{}}' WHERE session_id {_IN_LIST}", json_array(session_ids)
    )
    updater.eraser.schedule()
    return list(hosts.values())


def _remove_files(session_ids: set[str]) -> None:
    if paths.vectors().exists():
        with vector_cache.connect() as vectors, vectors:
            vector_cache.forget(vectors, session_ids)
    names = session_ids | set(map(removal.journal_source_id, session_ids))
    for folder in (*paths.archive().glob("*/"), *paths.cached_frames().glob("*/")):
        for name in _files_named(folder, names):
            (folder / name).unlink(missing_ok=True)
    for session_id in session_ids:
        session_deleted.send(None, session_id=session_id)
        if paths.journal(session_id).exists():
            shutil.rmtree(paths.bundles() / session_id, ignore_errors=True)
        for folder in (paths.imports(), paths.imports() / INCOMING):
            shutil.rmtree(folder / session_id, ignore_errors=True)
        paths.journal(session_id).unlink(missing_ok=True)


def _files_named(folder: Path, names: set[str]) -> Iterator[str]:
    """A copy that was set aside has a time in its name too, so only a listing finds it."""
    beginnings = {name.partition(".")[0] for name in names}
    listed = os.listdir(folder)  # noqa: PTH208 (a Path for each of 10,000 names is slow)
    for name in [each for each in listed if each.partition(".")[0] in beginnings]:
        stem = name.rpartition(".")[0]
        if stem in names or (name.endswith(".replaced") and stem.rpartition(".")[0] in names):
            yield name
