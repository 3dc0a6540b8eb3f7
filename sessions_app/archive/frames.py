"""The one compressed copy of a source's records.

An archive is a zstd file: a header, then blocks. A block is a skippable frame with its length,
followed by one independent frame of records. The last block of each read also holds the
reader's cursor, so a torn tail is known for one. `zstd -dc` prints the records.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import zstandard
from msgspec import Struct

from sessions_app.core import clock, paths, records
from sessions_app.core.entries import Json
from sessions_app.core.errors import NewerFormat

FORMAT_VERSION = 1
FRAME_BYTES = 2**19  # larger frames pack better, and take longer to open for a single entry
_LEVEL = 3
_SKIPPABLE = 0x184D2A50
_PREFIX = struct.Struct("<II")


class ArchiveDamaged(Exception):
    pass


class ArchiveHeader(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    reader: str
    key: str
    native_id: str
    root: str
    label: str
    path: str


class ArchiveBlock(Struct, omit_defaults=True):
    length: int
    cursor: Json | None = None
    skipped: int = 0
    partial: bool = False  # from here on the source holds less than the archive


class Frame(Struct):
    offset: int
    lines: list[bytes]


class StoredRead(Struct):
    """The frames of one earlier read."""

    frames: list[Frame]
    cursor: Json
    skipped: int
    end: int
    damaged: bool
    partial: bool


def append(
    path: Path,
    header: ArchiveHeader,
    size: int,
    lines: list[bytes],
    cursor: Json,
    skipped: int,
    partial: bool = False,
) -> tuple[list[Frame], int]:
    """Write one read after the first `size` bytes. Return its frames and the new size."""
    data = bytearray(b"" if size else _skippable(header))
    compressor = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
    groups = _grouped(lines)
    frames = []
    for group in groups:
        frames.append(Frame(size + len(data), group))
        packed = compressor.compress(b"\n".join([*group, b""]))
        last = group is groups[-1]
        block = (
            ArchiveBlock(len(packed), cursor, skipped, partial)
            if last
            else ArchiveBlock(len(packed))
        )
        data += _skippable(block)
        data += packed
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(size)
        file.write(data)
    return frames, size + len(data)


def temporary_path(path: Path) -> Path:
    """Where an archive's next version is written before it replaces the archive."""
    return path.with_suffix(".tmp")


def replace(path: Path, new: Path) -> None:
    """Replace an archive with `new`. If that does not exist (an empty source), remove it."""
    if new.exists():
        with new.open("rb") as file:
            os.fsync(file.fileno())
        new.replace(path)
    else:
        path.unlink(missing_ok=True)


def set_aside(path: Path) -> None:
    """Rename an archive that is about to be replaced and holds something that the next lacks."""
    if path.exists():
        path.rename(path.with_suffix(f".{clock.now()}.replaced"))


def copies_set_aside() -> list[Path]:
    return sorted(paths.archive().glob("*/*.replaced"))


def stamp(path: Path | str) -> str:
    """Differs after any change to the file; empty if it is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a scan calls this for every archive)
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_ctime_ns}"


def is_readable(path: Path) -> bool:
    try:
        read_header(path)
    except (OSError, ArchiveDamaged):
        return False
    return True


def is_intact(path: Path, size: int | None = None) -> bool:
    """Whether the first `size` bytes, by default all, are whole and undamaged reads."""
    with suppress(OSError):
        size = path.stat().st_size if size is None else size
        for read in stored_reads(path, 0):
            if read.damaged or read.end >= size:
                return not read.damaged and read.end == size
    return False


def read_header(path: Path) -> ArchiveHeader:
    with path.open("rb") as file:
        return _header(file, path)


def stored_reads(path: Path, start: int) -> Iterator[StoredRead]:
    """The complete reads from an offset on."""
    with path.open("rb") as file:
        try:
            if start:
                file.seek(start)
            else:
                _header(file, path)
            while True:
                yield _stored_read(file)
        except ArchiveDamaged:
            return


def read_frame(archive: str, offset: int) -> bytes:
    path = paths.data_directory() / archive
    try:
        with path.open("rb") as file:
            file.seek(offset)
            return zstandard.decompress(_block(file)[1])
    except (OSError, zstandard.ZstdError, ArchiveDamaged) as error:
        with suppress(OSError):
            os.utime(path)  # a changed stamp makes the indexer's next scan verify and repair it
        raise ArchiveDamaged(f"its archive is missing or damaged ({error})") from None


def read_records(archive: str) -> Iterator[Json]:
    for read in stored_reads(paths.data_directory() / archive, 0):
        for frame in read.frames:
            yield from (record for line in frame.lines if (record := records.decode(line)))


def _stored_read(file: BinaryIO) -> StoredRead:
    frames, damaged = [], False
    while True:
        offset = file.tell()
        block, packed = _block(file)
        try:
            frames.append(Frame(offset, zstandard.decompress(packed).split(b"\n")[:-1]))
        except zstandard.ZstdError:
            damaged = True
        if block.cursor is not None:
            end = file.tell()
            return StoredRead(frames, block.cursor, block.skipped, end, damaged, block.partial)


def _grouped(lines: list[bytes]) -> list[list[bytes]]:
    groups: list[list[bytes]] = [[]]
    held = 0
    for line in lines:
        if held and held + len(line) > FRAME_BYTES:
            groups.append([])
            held = 0
        groups[-1].append(line)
        held += len(line)
    return groups


def _skippable(content: Struct) -> bytes:
    payload = msgspec.json.encode(content)
    return _PREFIX.pack(_SKIPPABLE, len(payload)) + payload


def _payload(file: BinaryIO) -> Json:
    prefix = file.read(_PREFIX.size)
    if len(prefix) == _PREFIX.size:
        magic, length = _PREFIX.unpack(prefix)
        if magic == _SKIPPABLE and (payload := records.decode(file.read(length))):
            return payload
    raise ArchiveDamaged("its archive is cut off or damaged")


def _header(file: BinaryIO, path: Path) -> ArchiveHeader:
    payload = _payload(file)
    version = payload.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormat(path, version, FORMAT_VERSION)
    try:
        return msgspec.convert(payload, ArchiveHeader)
    except msgspec.ValidationError as error:
        raise ArchiveDamaged(f"its archive's header is damaged ({error})") from None


def _block(file: BinaryIO) -> tuple[ArchiveBlock, bytes]:
    try:
        block = msgspec.convert(_payload(file), ArchiveBlock)
    except msgspec.ValidationError as error:
        raise ArchiveDamaged(f"its archive is damaged ({error})") from None
    packed = file.read(block.length)
    if len(packed) != block.length:
        raise ArchiveDamaged("its archive is cut off")
    return block, packed
