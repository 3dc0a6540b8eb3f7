"""Keep account of the search shards: which entries each has, and which must be built again.

Tool output is most of the text. That of a backlog is left out of the first pass, and indexed
afterwards by workers, a shard each. Removing an entry leaves a stale row in its shard, which
matches nothing since entry ids are never used twice.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from sessions_app.core import paths
from sessions_app.indexing.parse.batch import ShardJob
from sessions_app.indexing.parse.shard import open_shard
from sessions_app.indexing.write.database import Database, blank
from sessions_app.models import SearchShard

# Of transcripts. Small shards share the work out evenly and are quick to build again, but every
# search opens each one. So the size rises with the number of shards.
SMALLEST_SHARD_BYTES, LARGEST_SHARD_BYTES = 24 * 2**20, 96 * 2**20
_SHARDS_OF_EACH_SIZE = 4


class Shards:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.reload()

    def reload(self) -> None:
        self._all = {each.number: each for each in self._database.find(SearchShard, "true")}
        self._unsaved: set[int] = set()
        self.filling: SearchShard | None = None  # the one that takes new entries

    def save(self) -> None:
        while self._unsaved:
            self._database.save(self._all[self._unsaved.pop()])

    def outdated(self) -> list[SearchShard]:
        return [each for each in self._all.values() if each.built_revision != each.revision]

    def add_entries(self, ids: list[int], record_bytes: int) -> int:
        """Return the number of the shard that will hold their text."""
        shard = self.filling
        if shard is None or shard.source_bytes >= _capacity(shard):
            shard = self.filling = self._shard_with_room()
        if not shard.entries:
            shard.first_id = ids[0]
        shard.last_id = ids[-1]
        shard.entries += len(ids)
        shard.source_bytes += record_bytes
        self._outdate(shard)
        return shard.number

    def remove_entry(self, number: int) -> None:
        shard = self._all[number]
        shard.source_bytes -= shard.source_bytes // shard.entries
        shard.entries -= 1
        shard.stale_rows += 1
        self._unsaved.add(number)

    def outdate_stale(self) -> None:
        """Have every shard built again that holds words of removed entries."""
        for shard in self._all.values():
            if shard.stale_rows:
                self._outdate(shard)

    def outdate_damaged(self, thoroughly: bool) -> None:
        for shard in self._all.values():
            if shard.file_bytes and not _is_intact(shard, thoroughly):
                shard.file_bytes = 0
                self._outdate(shard)

    def has_changed_since(self, job: ShardJob) -> bool:
        shard = self._all[job.number]
        return (shard.revision, shard.stale_rows) != (job.revision, job.stale_rows)

    def is_erasing(self) -> bool:
        return any(shard.stale_rows for shard in self.outdated())

    def install(self, job: ShardJob, is_complete: bool) -> None:
        """Put a built file in its place. Changes since the job was made stay outstanding."""
        shard = self._all[job.number]
        path = Path(job.temporary_path).replace(paths.search_shard(job.number))
        shard.file_bytes = path.stat().st_size
        shard.stale_rows -= job.stale_rows
        if is_complete:
            shard.built_revision = job.revision
        self._unsaved.add(shard.number)

    def _outdate(self, shard: SearchShard) -> None:
        shard.revision += 1
        self._unsaved.add(shard.number)

    def _shard_with_room(self) -> SearchShard:
        """One that is under half full is used again, so that small ones do not pile up."""
        for shard in self._all.values():
            if shard.source_bytes < _capacity(shard) // 2:
                return shard
        shard = blank(SearchShard, number=len(self._all) + 1)
        self._all[shard.number] = shard
        return shard


def _capacity(shard: SearchShard) -> int:
    step = 1 + (shard.number - 1) // _SHARDS_OF_EACH_SIZE
    return min(step * SMALLEST_SHARD_BYTES, LARGEST_SHARD_BYTES)


def _is_intact(shard: SearchShard, thoroughly: bool) -> bool:
    with suppress(OSError, sqlite3.DatabaseError):
        if paths.search_shard(shard.number).stat().st_size != shard.file_bytes:
            return False
        if not thoroughly:
            return True
        with open_shard(shard.number) as opened:
            return bool(opened.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    return False
