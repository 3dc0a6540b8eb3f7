"""Write an export's files to a zip or to folders. A failure leaves an earlier export intact."""

import io
import stat
import tempfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from isal import isal_zlib

from sessions_app.bundle_format import layout
from sessions_app.bundles.export.exporter import Files
from sessions_app.bundles.imports.package import write_file
from sessions_app.core import paths
from sessions_app.core.errors import UserError

_STAGING_PREFIX = ".tmp-"
_CHUNK_BYTES = 2**18
_LEVEL, _RAW_DEFLATE = 2, -15


class _Sink(io.RawIOBase):
    """It cannot seek, so zipfile writes each size and checksum after its data."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: object) -> int:
        assert isinstance(data, bytes)
        self._written += data
        return len(data)

    def drain(self) -> bytes:
        written, self._written = self._written, bytearray()
        return bytes(written)


def zip_chunks(files: Files) -> Generator[bytes, None, None]:
    """The zip's bytes. One chunk, possibly empty, is yielded for each chunk that is read."""
    sink = _Sink()
    with closing(files), zipfile.ZipFile(sink, "w") as archive:
        for name, chunks in _zip_members(files):
            member = zipfile.ZipInfo(name)  # always dated 1980
            member.compress_type = zipfile.ZIP_DEFLATED
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            with archive.open(member, "w", force_zip64=True) as packed:
                # zipfile has no public way to take a deflater. This one is 15 times as quick.
                packed._compressor = isal_zlib.compressobj(_LEVEL, wbits=_RAW_DEFLATE)  # type: ignore[attr-defined]
                for chunk in chunks:
                    packed.write(chunk)
                    yield sink.drain()
    yield sink.drain()


def _zip_members(files: Files) -> Iterator[tuple[str, Iterable[bytes]]]:
    """The page is also at the top. It is a copy, since Windows unpacks only the file opened."""
    for file in files:
        if file.name != layout.PAGE:
            yield f"{file.session_id}/{file.name}", file.chunks
            continue
        with tempfile.TemporaryFile(dir=paths.data_directory()) as page:
            page.writelines(file.chunks)
            for name in (layout.PAGE, f"{file.session_id}/{layout.PAGE}"):
                page.seek(0)
                yield name, iter(partial(page.read, _CHUNK_BYTES), b"")


def write_zip(files: Files, path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Choose another name for the zip, or leave out .zip.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_STAGING_PREFIX) as staging:
        write_file(Path(staging, path.name), zip_chunks(files))
        Path(staging, path.name).replace(path)


def write_folders(files: Files, folder: Path, staging_in: Path | None = None) -> None:
    """Files of other names in the sessions' folders stay."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder, or a file that ends in .zip.")
    folder.mkdir(parents=True, exist_ok=True)
    staging = tempfile.TemporaryDirectory(dir=staging_in or folder, prefix=_STAGING_PREFIX)
    with closing(files), staging:
        for file in files:
            write_file(Path(staging.name, file.session_id, file.name), file.chunks)
        for staged in list(Path(staging.name).iterdir()):
            _put_in_place(staged, folder / staged.name)


def _put_in_place(staged: Path, target: Path) -> None:
    if target.is_symlink():
        raise UserError(f"{target} is a link, and an export does not write through one.")
    if not target.exists():
        staged.rename(target)
        return
    for name in layout.FILE_NAMES:
        if (staged / name).exists():
            (staged / name).replace(target / name)
        else:
            (target / name).unlink(missing_ok=True)
