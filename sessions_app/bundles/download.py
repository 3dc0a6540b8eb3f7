"""Make a download whole on disk before answering, so that the status can tell of a failure."""

import os
import tempfile
from collections.abc import Generator
from contextlib import closing
from typing import IO

from django.http import StreamingHttpResponse

from sessions_app import paths
from sessions_app.bundles.offloop import off_loop

_CHUNK_BYTES = 2**18


async def prepared_download(
    chunks: Generator[bytes, None, None], content_type: str
) -> StreamingHttpResponse:
    """A client that leaves cancels this, which stops the export and drops the file."""
    # Not in the system's temporary folder, which is often held in memory.
    file = tempfile.TemporaryFile(dir=paths.own())  # noqa: SIM115
    try:
        async for _ in off_loop(_write(chunks, file)):
            pass
    except BaseException:
        file.close()
        raise
    headers = {"Content-Length": str(os.fstat(file.fileno()).st_size)}
    return StreamingHttpResponse(off_loop(_read(file)), content_type, headers=headers)


def _write(chunks: Generator[bytes, None, None], file: IO[bytes]) -> Generator[bytes, None, None]:
    with closing(chunks):
        for chunk in chunks:
            file.write(chunk)
            yield b""
    file.flush()


def _read(file: IO[bytes]) -> Generator[bytes, None, None]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
