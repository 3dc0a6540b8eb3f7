"""Run blocking generators in a thread, and serve their output as downloads."""

import asyncio
import contextvars
import os
import tempfile
import time
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import IO

from django.db import connection
from django.http import StreamingHttpResponse

from sessions_app.core import paths

_PIECE_BYTES = 2**18
_PIECE_SECONDS = 0.2  # how soon it notices that its client has gone


async def prepared_download(
    chunks: Generator[bytes, None, None], content_type: str
) -> StreamingHttpResponse:
    """Write all chunks to a temporary file first, so that a failure gets an error status.

    A client that disconnects cancels this, which stops the export and deletes the file.
    """
    # Not in the system's temporary folder, which is often held in memory.
    file = tempfile.TemporaryFile(dir=paths.data_directory())  # noqa: SIM115
    try:
        async for _ in iterate_in_thread(_write(chunks, file)):
            pass
    except BaseException:
        file.close()
        raise
    headers = {"Content-Length": str(os.fstat(file.fileno()).st_size)}
    return StreamingHttpResponse(_FileContent(file), content_type, headers=headers)


def _write(chunks: Generator[bytes, None, None], file: IO[bytes]) -> Generator[bytes, None, None]:
    with closing(chunks):
        for chunk in chunks:
            file.write(chunk)
            yield b""
    file.flush()


class _FileContent:
    """Django calls `close` when the response ends, also if its client has gone.

    It would leave a bare generator to the garbage collector, and the file on the disk until then.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._file.seek(0)
        while piece := await asyncio.to_thread(self._file.read, _PIECE_BYTES):
            yield piece

    def close(self) -> None:
        self._file.close()


async def iterate_in_thread(chunks: Generator[bytes, None, None]) -> AsyncIterator[bytes]:
    """Iterate off the event loop, always in one thread, which owns the database connection."""
    thread = ThreadPoolExecutor(1, "export")
    step = partial(contextvars.copy_context().run, _next_piece, chunks)  # a team server's viewer
    try:
        while (piece := await asyncio.wrap_future(thread.submit(step))) is not None:
            if piece:
                yield piece
    finally:
        thread.submit(_close, chunks)
        thread.shutdown(wait=False)


def _next_piece(chunks: Generator[bytes, None, None]) -> bytes | None:
    piece, deadline = bytearray(), time.monotonic() + _PIECE_SECONDS
    for chunk in chunks:
        piece += chunk
        if len(piece) >= _PIECE_BYTES or time.monotonic() > deadline:
            return bytes(piece)
    return bytes(piece) or None


def _close(chunks: Generator[bytes, None, None]) -> None:
    chunks.close()
    connection.close()
