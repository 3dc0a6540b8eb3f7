"""The base of file readers: finding transcript files, and reading them incrementally."""

import os
import stat
import time
import zlib
from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, ClassVar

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
from sessions_app.readers.fields import objects

MAX_LINE_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
_WRITING_SECONDS = 600  # after this, nobody is about to finish a file's first line
_CHECKED_BYTES = 512  # at each end of what was read, to notice a file that was replaced
_ALWAYS_VERIFIED_BYTES = 2**18
_VERIFY_AFTER_NS = 60 * 10**9


class FileReader(Reader[StateT]):
    """A reader whose sources are JSONL files, plain or compressed, below its watched folders."""

    folders: ClassVar[tuple[str, ...]] = ("",)  # below the root, that hold transcripts
    process_folders: ClassVar[tuple[str, ...]] = ()  # and that hold pid files or locks

    def watched_trees(self, root: Path) -> list[Path]:
        return [root / name for name in (*self.folders, *self.process_folders)]

    def transcript_folders(self, root: Path) -> list[Path]:
        others = [root / name for name in self.process_folders]
        return [folder for folder in self.watched_trees(root) if folder not in others]

    @abstractmethod
    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        """The source for this transcript or sidecar file. Build it with `file_source`."""

    def context(self, source: Source) -> Json:
        """Data from the path and sidecar files. It precedes the records, as {CONTEXT: ...}."""
        return {}

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        for folder in self.transcript_folders(root):
            for found in walk(folder):
                yield from [found] if isinstance(found, Problem) else self.locate(root, found)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        try:
            source = self.source_at(root, changed)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            return [Problem.from_os_error(changed, error)]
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
    """Every file below a folder. Symlinks are followed, and each folder is visited once."""
    pending, visited = [folder], set()
    while pending:
        current = pending.pop()
        try:
            status = current.stat()
            if (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            children = list(os.scandir(current))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            yield Problem.from_os_error(current, error)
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
    """Read about `budget` bytes of whole lines after the cursor.

    The cursor holds an offset and checksums of the bytes before it. If those no longer match, the
    file was replaced or edited, and the result asks for a restart. A last line without a newline is
    returned once it parses; until then it is left for the next read. A line longer than
    MAX_LINE_BYTES is skipped and counted.
    """
    if cursor and not {"offset", "checksum"} <= cursor.keys():
        return Fetched(restart=True)
    offset, checksum, status = cursor.get("offset", 0), cursor.get("checksum", 0), path.stat()
    try:
        if offset and _may_be_edited(status, cursor) and _checksum(path, offset) != checksum:
            return Fetched(restart=True)
        with _open(path) as file:
            head, tail = _head_and_tail(file, offset)
            if offset and cursor["ends"] != zlib.crc32(head + tail):
                return Fetched(restart=True)
            data, skipped_bytes = _read_to_line_end(file, budget)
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
            and _is_no_longer_written(path)
        ):
            raise UnreadableSource("not a JSONL file: it has no complete line")
        if not skipped_bytes:
            data = data[: len(data) - len(unfinished)]
    offset += len(data) + skipped_bytes
    if skipped_bytes:
        with _open(path) as file:
            head, tail = _head_and_tail(file, offset)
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
    """The CRC-32 of a file's first `length` bytes."""
    checksum = 0
    with _open(path) as file:
        while length and (block := file.read(min(length, 2**20))):
            checksum, length = zlib.crc32(block, checksum), length - len(block)
    return checksum


def _is_no_longer_written(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _WRITING_SECONDS


def _open(path: Path) -> IO[bytes]:
    if path.suffix == ".zst":
        return zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)
    return path.open("rb", buffering=0)


def _head_and_tail(file: IO[bytes], offset: int) -> tuple[bytes, bytes]:
    """The first and last bytes before the offset. It seeks forward only, as zstd must."""
    if offset <= 2 * _CHECKED_BYTES:
        both = file.read(offset) if offset else b""
        return both[:_CHECKED_BYTES], both[-_CHECKED_BYTES:]
    head = file.read(_CHECKED_BYTES)
    file.seek(offset - _CHECKED_BYTES)
    return head, file.read(_CHECKED_BYTES)


def _read_to_line_end(file: IO[bytes], budget: int) -> tuple[bytes, int]:
    """Read `budget` bytes and finish the last line. Also return the number of bytes skipped."""
    blocks = [file.read(budget)]
    if len(blocks[0]) < budget or blocks[0].endswith(b"\n"):
        return blocks[0], 0
    line_bytes = len(blocks[0]) - blocks[0].rfind(b"\n") - 1
    skipped_bytes = 0
    while block := file.read(2**16):
        rest, newline, _ = block.partition(b"\n")
        line_bytes += len(rest)
        if line_bytes > MAX_LINE_BYTES:
            skipped_bytes += len(rest + newline) + sum(map(len, blocks[1:]))
            del blocks[1:]
        else:
            blocks.append(rest + newline)
        if newline:
            break
    return b"".join(blocks), skipped_bytes


def read_whole(path: Path) -> bytes:
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise UnreadableSource(f"larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
    return path.read_bytes()


def read_text(path: Path) -> str:
    """A text log, without a byte order mark and with plain line ends."""
    text = read_whole(path).decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\0", "\ufffd")


def read_records(
    path: Path, decode: Callable[[bytes], Json | None] = records.decode
) -> list[Json | None]:
    """A whole JSONL file, such as a log of patches. None is a damaged line.

    A last line that is still being written is left out.
    """
    *lines, last = read_whole(path).split(b"\n")
    found = [decode(line) for line in lines if line.strip(BOM_UTF8 + b" \r\t")]
    return found + list(filter(None, [decode(last)]))


def first_record(path: Path) -> Json:
    """A JSONL file's first record that is whole; empty if there is none yet."""
    return next(filter(None, map(records.decode, read_lines(path, {}, 2**12).lines)), {})


def read_json_value(path: Path) -> object:
    if (document := records.decode_value(read_whole(path))) is None:
        raise UnreadableSource("not valid JSON")
    return document


def read_json(path: Path) -> Json:
    """A file that holds one JSON object."""
    if (document := records.decode(read_whole(path))) is None:
        raise UnreadableSource("not a JSON object")
    return document


def read_optional_json(path: Path) -> Json:
    """Like `read_json`, but empty if the file is missing or unreadable."""
    try:
        return read_json(path)
    except (OSError, UnreadableSource):
        return {}


def read_optional_list(path: Path) -> list[Json]:
    """The objects in a file that holds a JSON array; none if it is missing or unreadable."""
    try:
        return objects(read_json_value(path))
    except (OSError, UnreadableSource):
        return []


def read_document(cursor: Json, log: Iterable[object]) -> Fetched:
    """Read a source that is rewritten whole as if its records were an append-only log."""
    lines = [msgspec.json.encode(record) for record in log]
    already_read = cursor.get("lines", 0)
    if cursor and cursor.get("checksum") != zlib.crc32(b"".join(lines[:already_read])):
        return Fetched(restart=True)
    checksum = zlib.crc32(b"".join(lines))
    return Fetched(lines=lines[already_read:], cursor={"lines": len(lines), "checksum": checksum})
