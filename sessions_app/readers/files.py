"""What readers of transcript files share: finding them, and reading on from where they ended."""

import os
import stat
import time
import zlib
from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import msgspec
import zstandard

from sessions_app.core import records
from sessions_app.core.entries import Json
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.readers.base import (
    CONTEXT,
    Fetched,
    Problem,
    Reader,
    Source,
    StateT,
    UnreadableSource,
)

MAX_LINE_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
_WRITING_SECONDS = 600  # after this, nobody is about to finish a file's first line
_CHECKED_BYTES = 512  # at each end of what was read, to notice a file that was replaced
_ALWAYS_VERIFIED_BYTES = 2**18
_VERIFY_AFTER_NS = 60 * 10**9


class FileReader(Reader[StateT]):
    """A reader whose sources are JSONL files, plain or compressed, below its watched folders."""

    def transcript_folders(self, root: Path) -> list[Path]:
        return self.watched(root)

    @abstractmethod
    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        """The source that this file is, or lies beside. Build it with `file_source`."""

    def context(self, source: Source) -> Json:
        """What the path and sidecar files say. It precedes the records, as {CONTEXT: ...}."""
        return {}

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        for folder in self.transcript_folders(root):
            for found in walk(folder):
                yield from [found] if isinstance(found, Problem) else self.locate(root, found)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        try:
            source = self.source_at(root, changed)
        except FileNotFoundError:
            return []
        except OSError as error:
            return [Problem(str(changed), error.strerror or str(error))]
        except SHAPE_ERRORS as error:
            return [Problem(str(changed), f"The reader failed: {error!r}")]
        return [source] if source else []

    def fetch(self, source: Source, cursor: Json, budget: int) -> Fetched:
        fetched = self.fetch_records(source, cursor, budget)
        if context := self.context(source):
            line = msgspec.json.encode({CONTEXT: context})
            fetched.cursor["context"] = zlib.crc32(line)
            if fetched.cursor["context"] != cursor.get("context"):
                fetched.lines.insert(0, line)
        return fetched

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        return read_lines(Path(source.path), cursor, budget)


def file_source(
    path: Path, key: str = "", native_id: str = "", rank: int = 0, sidecars: Iterable[Path] = ()
) -> Source:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("not a regular file")
    states = [status, *(sidecar.stat() for sidecar in sidecars if sidecar.exists())]
    return Source(
        path=str(path),
        key=key,
        native_id=native_id,
        signature=" ".join(f"{each.st_size}:{each.st_ctime_ns}" for each in states),
        modified=status.st_mtime_ns // 1_000_000,
        size=status.st_size,
        rank=rank,
    )


def walk(folder: Path) -> Iterator[Path | Problem]:
    """Every file below a folder. Links are followed, and each folder is entered once."""
    pending, entered = [folder], set()
    while pending:
        current = pending.pop()
        try:
            status = current.stat()
            if (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            children = list(os.scandir(current))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            yield Problem(str(current), error.strerror or str(error))
            continue
        for child in children:
            path = current / child.name
            if not child.name.isprintable():
                yield Problem(ascii(child.path), "the name is not printable text")
            elif path.is_dir() if child.is_symlink() else child.is_dir():
                pending.append(path)
            else:
                yield path


def read_lines(path: Path, cursor: Json, budget: int) -> Fetched:
    """The whole lines after the cursor. A last line without a newline counts once it parses."""
    if cursor and not {"offset", "checksum"} <= cursor.keys():
        return Fetched(restart=True)
    offset, checksum, status = cursor.get("offset", 0), cursor.get("checksum", 0), path.stat()
    try:
        if offset and _may_be_edited(status, cursor) and _checksum(path, offset) != checksum:
            return Fetched(restart=True)
        with _open(path) as file:
            head, tail = _ends(file, offset)
            if offset and cursor["ends"] != zlib.crc32(head + tail):
                return Fetched(restart=True)
            data, skipped_bytes = _read_on(file, budget)
    except zstandard.ZstdError as error:
        raise UnreadableSource(str(error)) from None
    more = len(data) >= budget
    lines = data.split(b"\n")
    if skipped_bytes or (lines[-1] and records.decode(lines[-1]) is None):
        unfinished = lines.pop()
        more = bool(skipped_bytes)
        if (
            not (offset or lines or more)
            and unfinished.strip(BOM_UTF8 + b" \r")
            and _has_rested(path)
        ):
            raise UnreadableSource("it has neither a line break nor a whole JSON record")
        if not skipped_bytes:
            data = data[: len(data) - len(unfinished)]
    offset += len(data) + skipped_bytes
    if skipped_bytes:
        with _open(path) as file:
            head, tail = _ends(file, offset)
        checksum = _checksum(path, offset)
    else:
        checksum = zlib.crc32(data, checksum)
        head = (head + data[:_CHECKED_BYTES])[:_CHECKED_BYTES]
        tail = (tail + data[-_CHECKED_BYTES:])[-_CHECKED_BYTES:]
    return Fetched(
        lines=[line for line in lines if line and not line.isspace()],
        cursor={
            "offset": offset,
            "ends": zlib.crc32(head + tail),
            "checksum": checksum,
            "file": [str(status.st_ino), status.st_size, status.st_ctime_ns],
        },
        more=more,
        skipped=int(skipped_bytes > 0),
    )


def _may_be_edited(status: os.stat_result, cursor: Json) -> bool:
    """Whether to verify all that was read before, and not only its two ends.

    That costs the whole file, so it is left out for a large one that is simply growing: the same
    file, larger, and written to within a minute of the last write.
    """
    inode, size, changed = cursor["file"]
    if inode != str(status.st_ino):
        return True
    return status.st_ctime_ns != changed and (
        status.st_size <= max(size, _ALWAYS_VERIFIED_BYTES)
        or status.st_ctime_ns - changed > _VERIFY_AFTER_NS
    )


def _checksum(path: Path, length: int) -> int:
    """Of a file's first bytes."""
    checksum = 0
    with _open(path) as file:
        while length and (block := file.read(min(length, 2**20))):
            checksum, length = zlib.crc32(block, checksum), length - len(block)
    return checksum


def _has_rested(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _WRITING_SECONDS


def _open(path: Path) -> IO[bytes]:
    if path.suffix == ".zst":
        return zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)
    return path.open("rb", buffering=0)


def _ends(file: IO[bytes], offset: int) -> tuple[bytes, bytes]:
    """The first and last bytes before the offset. It seeks forward only, as zstd must."""
    if offset <= 2 * _CHECKED_BYTES:
        both = file.read(offset) if offset else b""
        return both[:_CHECKED_BYTES], both[-_CHECKED_BYTES:]
    head = file.read(_CHECKED_BYTES)
    file.seek(offset - _CHECKED_BYTES)
    return head, file.read(_CHECKED_BYTES)


def _read_on(file: IO[bytes], budget: int) -> tuple[bytes, int]:
    """The budget's bytes and the rest of their last line; and how much of that was passed over."""
    blocks = [file.read(budget)]
    if len(blocks[0]) < budget or blocks[0].endswith(b"\n"):
        return blocks[0], 0
    line_bytes = len(blocks[0]) - blocks[0].rfind(b"\n") - 1
    passed_over = 0
    while block := file.read(2**16):
        rest, newline, _ = block.partition(b"\n")
        line_bytes += len(rest)
        if line_bytes > MAX_LINE_BYTES:
            passed_over += len(rest + newline) + sum(map(len, blocks[1:]))
            del blocks[1:]
        else:
            blocks.append(rest + newline)
        if newline:
            break
    return b"".join(blocks), passed_over


def read_json(path: Path) -> Json:
    """A file that holds one JSON object."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise UnreadableSource(f"larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
    document = records.decode(path.read_bytes())
    if document is None:
        raise UnreadableSource("not a JSON object")
    return document


def read_document(cursor: Json, log: Iterable[object]) -> Fetched:
    """Serve a source that is rewritten whole as a log of the given records."""
    lines = [msgspec.json.encode(record) for record in log]
    held = cursor.get("lines", 0)
    if cursor and cursor.get("checksum") != zlib.crc32(b"".join(lines[:held])):
        return Fetched(restart=True)
    checksum = zlib.crc32(b"".join(lines))
    return Fetched(lines=lines[held:], cursor={"lines": len(lines), "checksum": checksum})
