"""Build one search shard: an FTS5 file over the tool output of the entries assigned to it.

A shard is never changed once it is built. write.shards decides when it is built again.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sessions_app.archive.frames import ArchiveDamaged
from sessions_app.archive.loader import RecordLoader
from sessions_app.core import paths
from sessions_app.core.text import indexed_text
from sessions_app.indexing.parse.batch import Batch, ShardJob
from sessions_app.indexing.parse.search_tables import OUTPUT, add_sql, configure_sql, create_sql

_PRAGMAS = "PRAGMA page_size=8192; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF"
# FTS5 writes a segment whenever it holds `hashsize` bytes of terms in memory.
_TUNING = (("hashsize", 8 * 2**20), ("automerge", 0))
_LOCATIONS = """
SELECT entry.id, archive, reader, frame, start, part
FROM entry CROSS JOIN source ON source.row = source_id
WHERE entry.id BETWEEN ? AND ? AND shard = ? ORDER BY entry.id
"""


def build(job: ShardJob) -> Batch:
    """Write the shard to the job's temporary file. Entries that cannot be loaded are counted."""
    with closing(sqlite3.connect(f"{paths.database().as_uri()}?mode=ro", uri=True)) as index:
        locations = index.execute(_LOCATIONS, (job.first_id, job.last_id, job.number)).fetchall()
    batch, loader = Batch(), RecordLoader()

    def texts() -> Iterator[tuple[int, bytes]]:
        for entry_id, *location in locations:
            try:
                yield entry_id, indexed_text(loader.entry(*location))
            except ArchiveDamaged:
                batch.skipped_lines += 1

    try:
        with closing(sqlite3.connect(job.temporary_path)) as shard, shard:
            shard.executescript(f"{_PRAGMAS}; {create_sql(OUTPUT)}")
            shard.executemany(configure_sql(OUTPUT), _TUNING)
            shard.executemany(add_sql(OUTPUT), texts())
        with Path(job.temporary_path).open("rb") as file:
            os.fsync(file.fileno())
    except (sqlite3.OperationalError, OSError) as error:
        batch.storage_error = f"{job.temporary_path}: {error}"
    return batch


def open_shard(number: int) -> closing[sqlite3.Connection]:
    return closing(
        sqlite3.connect(f"{paths.search_shard(number).as_uri()}?immutable=1&mode=ro", uri=True)
    )
