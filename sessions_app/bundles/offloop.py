"""Run a slow generator beside the event loop, a piece at a time and only when asked."""

import asyncio
import time
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

_PIECE_BYTES = 2**18
_PIECE_SECONDS = 0.2  # how soon it notices that its client has gone


async def off_loop(chunks: Generator[bytes, None, None]) -> AsyncIterator[bytes]:
    """Its database connection belongs to a thread, so one thread does all the work."""
    thread = ThreadPoolExecutor(1, "export")
    try:
        while (piece := await asyncio.wrap_future(thread.submit(_next_piece, chunks))) is not None:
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
