"""Do one job: fetch, archive and parse. Run as a program, it serves jobs until its input ends."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec

from sessions_app.archive.frames import Frame, append, stored_reads, temporary_path
from sessions_app.core import paths, records
from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.indexing.parse import copies, shard
from sessions_app.indexing.parse.batch import Batch, Job, JobKind, ShardJob, Verdict
from sessions_app.indexing.parse.collector import Collector
from sessions_app.readers import registry
from sessions_app.readers.base import Fetched, UnreadableSource

logger = logging.getLogger(__name__)


def run(job: Job) -> Batch:
    handlers = {JobKind.READ: _read, JobKind.COMPARE: _compare, JobKind.PROBE: _probe}
    try:
        return handlers[job.task](job)
    except OSError as error:
        return Batch(error=error.strerror or str(error))
    except (UnreadableSource, UserError) as error:
        return Batch(error=str(error))
    except Exception as error:
        # A reader's bug is logged and shown, and costs only this source.
        logger.exception("Reading %s failed", job.header.path)
        return Batch(error=f"The reader failed: {error!r}")


def _read(job: Job) -> Batch:
    path = paths.data_directory() / job.archive
    size_on_disk = path.stat().st_size if path.exists() else 0
    if size_on_disk < job.archive_size:
        return Batch(archive_short=True)
    reader = registry.reader(job.header.reader)
    collector = Collector(reader, job.header.key, job.state, job.defers_output)
    batch = Batch(archive_size=job.archive_size, cursor=job.cursor)
    if size_on_disk > job.archive_size:
        _replay(job, path, collector, batch)
    if job.source and batch.archive_size == job.archive_size and not batch.restart:
        _fetch(job, path, collector, batch)
    collector.finish()
    batch.deltas = list(collector.deltas.values())
    batch.external_titles = collector.external_titles
    batch.state = msgspec.msgpack.encode(collector.state)
    batch.record_count = collector.record_count
    batch.skipped_lines += collector.skipped_lines
    batch.unknown_types = dict(collector.unknown_types)
    return batch


def _replay(job: Job, path: Path, collector: Collector, batch: Batch) -> None:
    for read in stored_reads(path, job.archive_size):
        if read.damaged and job.source:
            batch.restart = True
            return
        for frame in read.frames:
            collector.add_frame(frame, [records.decode(line) for line in frame.lines])
            batch.bytes_read += sum(map(len, frame.lines))
        batch.archive_size, batch.cursor, batch.more = read.end, read.cursor, True
        batch.skipped_lines += read.skipped + read.damaged
        batch.partial |= read.partial
        if batch.bytes_read >= job.budget:
            return


def _fetch(job: Job, path: Path, collector: Collector, batch: Batch) -> None:
    assert job.source is not None
    fetched = collector.reader.fetch(job.source, dict(job.cursor), job.budget)
    batch.restart, batch.cursor, batch.more = fetched.restart, fetched.cursor, fetched.more
    batch.fetched = not fetched.restart
    if fetched.restart or not (fetched.lines or fetched.skipped):
        return
    lines, parsed = _decoded(fetched.lines)
    try:
        frames, batch.archive_size = append(
            path, job.header, job.archive_size, lines, fetched.cursor, fetched.skipped
        )
    except OSError as error:
        batch.storage_error = f"{path}: {error.strerror}"
        return
    first = 0
    for frame in frames:
        collector.add_frame(frame, parsed[first : first + len(frame.lines)])
        first += len(frame.lines)
    batch.bytes_read = sum(map(len, lines))
    batch.skipped_lines = fetched.skipped


def _compare(job: Job) -> Batch:
    """Archive the whole source into a temporary file, and compare that with its archive.

    The temporary file is left for the writer if it is to replace the archive.
    """
    path = paths.data_directory() / job.archive
    temporary, size = temporary_path(path), 0
    temporary.unlink(missing_ok=True)
    for fetched in _fetch_all(job):
        lines, _ = _decoded(fetched.lines)
        try:
            _, size = append(temporary, job.header, size, lines, fetched.cursor, fetched.skipped)
        except OSError as error:
            temporary.unlink(missing_ok=True)
            return Batch(storage_error=f"{temporary}: {error.strerror}")
    comparison = copies.compare(path, temporary, job.preferred, job.deleted)
    if comparison.verdict is Verdict.MERGE:
        copies.merge(path, temporary, comparison.lacks_entries, job.deleted)
    if comparison.verdict is not Verdict.REPLACE:
        temporary.unlink()
    return Batch(comparison=comparison)


def _probe(job: Job) -> Batch:
    collector = Collector(registry.reader(job.header.reader), job.header.key)
    for fetched in _fetch_all(job):
        lines, parsed = _decoded(fetched.lines)
        collector.add_frame(Frame(0, lines), parsed)
        for delta in collector.deltas.values():
            delta.steps.clear()
    return Batch(prompted_at=collector.own.summary.prompted_at)


def _fetch_all(job: Job) -> Iterator[Fetched]:
    assert job.source is not None
    fetched = Fetched(more=True)
    while fetched.more:
        fetched = registry.reader(job.header.reader).fetch(job.source, fetched.cursor, job.budget)
        if fetched.restart:
            raise UnreadableSource("it changed while it was being read")
        yield fetched


def _decoded(lines: list[bytes]) -> tuple[list[bytes], list[Json | None]]:
    """The lines, with each damaged one split into its pieces, and their records."""
    pieces: list[bytes] = []
    parsed: list[Json | None] = []
    for line in lines:
        if (record := records.decode(line)) is not None:
            pieces.append(line)
            parsed.append(record)
        elif line.strip(b"\xef\xbb\xbf\r"):  # a byte order mark alone is a blank line
            salvaged = records.salvage(line)
            pieces += salvaged
            parsed += [records.decode(piece) for piece in salvaged]
    return pieces, parsed


def send(pipe: IO[bytes], message: Job | ShardJob | Batch) -> None:
    data = msgspec.msgpack.encode(message)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """The next message; empty once the other end is gone."""
    length = int.from_bytes(pipe.read(8))
    message = pipe.read(length)
    return message if len(message) == length else b""


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the writer decides when to stop
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.nice(10)  # pages and the writer, which cannot be split, get a core first
    gc.set_threshold(100_000)  # parsed JSON has no cycles to look for
    while message := receive(sys.stdin.buffer):
        job = msgspec.msgpack.decode(message, type=Job | ShardJob)
        send(sys.stdout.buffer, run(job) if isinstance(job, Job) else shard.build(job))


if __name__ == "__main__":
    serve()
