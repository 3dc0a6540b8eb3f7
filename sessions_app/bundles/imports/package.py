"""Read a zip or a folder of bundles, within limits. Nothing in it is trusted."""

import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from sessions_app.bundle_format import layout
from sessions_app.bundle_format.layout import count_values
from sessions_app.bundle_format.receipt import Child
from sessions_app.bundles.imports.trajectory import is_trajectory
from sessions_app.core.errors import NotFound, TooLarge, UserError
from sessions_app.readers.files import MAX_LINE_BYTES

_CHUNK_BYTES = 2**20
_MAX_DIRECTORY_BYTES = 8 * 2**20
_ENCRYPTED = 0x1
# zipfile unpacks its other methods without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)


class DamagedPackage(UserError):
    """A file in a package is missing, malformed or changed."""

    def __init__(self, name: str, fault: object) -> None:
        super().__init__(f"{name}: {fault}")


@dataclass
class Package:
    sizes: dict[str, int]  # by path, with forward slashes
    opener: Callable[[str], IO[bytes]]
    chosen: str | None = None  # the one session's folder that the user named
    lines_read: int = 0
    values_read: int = 0
    trajectory: Path | None = None  # an ATIF file that the user named in place of a bundle

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._open(name) as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")

    def lines(self, name: str) -> Iterator[bytes]:
        with self._open(name) as file:
            while line := file.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    raise DamagedPackage(
                        name, f"a line is past the limit of {MAX_LINE_BYTES >> 20} MB"
                    )
                self.lines_read += 1
                if self.lines_read > layout.MAX_LINES:
                    raise TooLarge(f"{name}: past the limit of {layout.MAX_LINES:,} lines.")
                self._count_values(name, "a line", line, layout.MAX_LINE_VALUES)
                yield line

    def receipt(self, name: str) -> bytes:
        if self.sizes[name] > layout.MAX_RECEIPT_BYTES:
            raise DamagedPackage(
                name, f"larger than the limit of {layout.MAX_RECEIPT_BYTES >> 20} MB"
            )
        content = b"".join(self.chunks(name))
        self._count_values(name, "it", content, layout.MAX_RECEIPT_VALUES)
        return content

    def _count_values(self, name: str, subject: str, content: bytes, limit: int) -> None:
        count = count_values(content, limit)
        if count > limit:
            raise DamagedPackage(name, f"{subject} is past the limit of {limit:,} JSON values")
        self.values_read += count
        if self.values_read > layout.MAX_VALUES:
            raise TooLarge(f"{name}: past the limit of {layout.MAX_VALUES:,} JSON values in all.")

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self.opener(name) as file:
                yield file
        except _READ_ERRORS as error:
            raise DamagedPackage(name, f"cannot be read ({error})") from None


class _BoundedReader:
    """zipfile reads its whole directory at once, before the files in it can be counted."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > _MAX_DIRECTORY_BYTES:
            raise TooLarge(f"The zip lists more files than the limit of {layout.MAX_FILES:,}.")
        return self._file.read(size)


@contextmanager
def open_package(path: Path) -> Iterator[Package]:
    if not path.exists():
        raise NotFound(f"{path} does not exist.")
    if is_trajectory(path):
        yield Package({}, lambda _: path.open("rb"), trajectory=path)
    elif path.is_dir() or path.name in layout.FILE_NAMES:
        yield _folder_package((path if path.is_dir() else path.parent).resolve())
    elif path.is_file():
        with path.open("rb") as file:
            yield zip_package(file, str(path))
    else:
        raise UserError(f"{path} is neither a folder nor a zip file.")


def zip_package(file: IO[bytes], label: str) -> Package:
    try:
        archive = zipfile.ZipFile(_BoundedReader(file))
    except _READ_ERRORS as error:
        raise UserError(f"{label} is not a readable zip file ({error}).") from None
    return Package(_limited(_zip_members(archive)), archive.open)


def write_file(path: Path, chunks: Iterable[bytes]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("xb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def _zip_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, int]]:
    for member in archive.infolist():
        name = member.orig_filename
        parts = name.removesuffix("/").removeprefix("./").split("/")
        if name != "./" and ({"", ".", ".."} & set(parts) or {"\\", ":", "\0"} & set(name)):
            raise DamagedPackage(name, "unsafe path (absolute, or contains `..`, `\\` or `:`)")
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise DamagedPackage(name, "a link or a device is not allowed in a bundle")
        if member.flag_bits & _ENCRYPTED or member.compress_type not in _METHODS:
            raise DamagedPackage(name, "encrypted, or compressed by a method other than deflate")
        if not member.is_dir():
            yield name, member.file_size


def _folder_package(folder: Path) -> Package:
    if not any((folder / name).exists() for name in (layout.REPLAY, layout.RECEIPT)):
        return Package(_limited(_files_below(folder, folder)), lambda name: _read(folder, name))
    # One session's folder was named. Its descendants lie beside it.
    base = folder.parent
    package = Package({}, lambda name: _read(base, name), folder.name)
    pending, seen = [folder.name], {folder.name}
    while pending:
        name = pending.pop()
        package.sizes = _limited([*package.sizes.items(), *_files_below(base / name, base)])
        children = set(_child_ids(package, f"{name}/{layout.RECEIPT}")) - seen
        pending += [child for child in children if (base / child).is_dir()]
        seen |= children
    return package


class _Parent(msgspec.Struct):
    children: list[Child] = []


def _child_ids(package: Package, receipt: str) -> list[str]:
    with suppress(KeyError, DamagedPackage, msgspec.DecodeError, ValueError, RecursionError):
        parent = msgspec.json.decode(package.receipt(receipt), type=_Parent)
        return [child.session_id for child in parent.children]
    return []  # verify() reports what is wrong with it


def _files_below(folder: Path, base: Path) -> Iterator[tuple[str, int]]:
    pending, entered = [folder], 0
    while pending:
        path = pending.pop()
        name, status = path.relative_to(base).as_posix(), path.lstat()
        if stat.S_ISREG(status.st_mode):
            yield name, status.st_size
        elif not stat.S_ISDIR(status.st_mode):
            raise DamagedPackage(name, "a link or a device is not allowed in a bundle")
        elif (entered := entered + 1) > layout.MAX_FILES:
            raise TooLarge(f"The bundle has more folders than the limit of {layout.MAX_FILES:,}.")
        else:
            pending += path.iterdir()


def _read(base: Path, name: str) -> IO[bytes]:
    return (base / name).open("rb")


def _limited(files: Iterable[tuple[str, int]]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    total = 0
    for name, size in files:
        if name in sizes:
            raise DamagedPackage(name, "duplicate name in the zip")
        sizes[name], total = size, total + size
        if len(sizes) > layout.MAX_FILES:
            raise TooLarge(f"The bundle has more files than the limit of {layout.MAX_FILES:,}.")
        if total > layout.MAX_UNPACKED_BYTES:
            limit = layout.MAX_UNPACKED_BYTES >> 30
            raise TooLarge(f"With {name} the bundle is larger than the limit of {limit} GB.")
    return sizes
