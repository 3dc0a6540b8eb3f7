"""Have workers build the search shards that are out of date."""

import logging
import secrets
from pathlib import Path

from sessions_app.core import paths
from sessions_app.core.errors import Unavailable
from sessions_app.indexing.parse.batch import Batch, ShardJob
from sessions_app.indexing.parse.pool import CORES, WorkerPool
from sessions_app.indexing.state import Progress
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import SearchShard

logger = logging.getLogger(__name__)
_WORKERS_BESIDE_READING = CORES // 2 - 1  # listing the sessions comes first


class ShardBuilder:
    def __init__(self, updater: SessionUpdater) -> None:
        self._updater, self._shards = updater, updater.fulltext.shards
        self._pool: WorkerPool[ShardJob] = WorkerPool(CORES)
        self._failed: set[int] = set()
        self._bytes_done = 0
        paths.search_shards().mkdir(mode=0o700, exist_ok=True)
        self._remove_temporary_files()

    def close(self) -> None:
        self._pool.stop()
        self._remove_temporary_files()

    def retry(self, thoroughly: bool = False) -> None:
        """Take up the shards that failed, or whose files are missing, cut or (slow) corrupt."""
        self._failed.clear()
        self._shards.outdate_damaged(thoroughly)

    @property
    def has_work(self) -> bool:
        return bool(self._due())

    def progress(self) -> Progress:
        if not (due := self._due()):
            return Progress()
        total = self._bytes_done + sum(shard.source_bytes for shard in due)
        return Progress(fraction=self._bytes_done / max(total, 1), busy=True, output_only=True)

    def step(self, is_reading: bool, timeout: float) -> None:
        """Start the builds that there are cores for, and wait a little for one to end."""
        for shard in self._due():
            if len(self._pool.job_ids) >= (_WORKERS_BESIDE_READING if is_reading else CORES):
                break
            is_growing = is_reading and shard is self._shards.filling
            if not is_growing and str(shard.number) not in self._pool.job_ids:
                self._updater.commit()  # the worker reads the entries' rows
                self._pool.submit(_job(shard))
        if self._pool.job_ids and (answer := self._pool.take(0 if is_reading else timeout)):
            self._finish(*answer)
        if self._pool.started and not self.has_work:
            self._pool.stop()
            self._bytes_done = 0

    def _due(self) -> list[SearchShard]:
        return [shard for shard in self._shards.outdated() if shard.number not in self._failed]

    def _finish(self, job: ShardJob, batch: Batch) -> None:
        if batch.storage_error:
            raise Unavailable(f"The search index cannot be written: {batch.storage_error}")
        self._bytes_done += job.source_bytes
        if batch.error:
            logger.warning("Some tool output cannot be searched yet: %s", batch.error)
            self._failed.add(job.number)
            Path(job.temporary_path).unlink(missing_ok=True)
            return
        # If an archive was being replaced, the shard has changed too and is tried again at once.
        if batch.skipped_lines and not self._shards.has_changed_since(job):
            self._failed.add(job.number)
        self._shards.install(job, is_complete=not batch.skipped_lines)
        self._updater.commit()

    def _remove_temporary_files(self) -> None:
        for path in paths.search_shards().glob("*.tmp"):
            path.unlink(missing_ok=True)


def _job(shard: SearchShard) -> ShardJob:
    # A worker of a server that was killed may still be writing its own file for this shard.
    temporary = paths.search_shard(shard.number).with_suffix(f".{secrets.token_hex(4)}.tmp")
    return ShardJob(
        number=shard.number,
        first_id=shard.first_id,
        last_id=shard.last_id,
        revision=shard.revision,
        stale_rows=shard.stale_rows,
        source_bytes=shard.source_bytes,
        temporary_path=str(temporary),
    )
