"""How a command finds the server that runs on its home."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from sessions_app.core import paths


class Address(Struct):
    url: str
    index_token: str = msgspec.field(name="token")  # opens /api/index and nothing else
    version: int = 1


@contextmanager
def published(address: Address) -> Iterator[None]:
    paths.write_atomically(paths.server_address(), msgspec.json.encode(address))
    try:
        yield
    finally:
        paths.server_address().unlink(missing_ok=True)


def running_server() -> Address | None:
    """The file outlives a killed server, whose port may be a stranger's now; its lock does not."""
    try:
        with FileLock(paths.lock("server"), blocking=False):
            return None
    except Timeout:
        pass
    try:
        return msgspec.json.decode(paths.server_address().read_bytes(), type=Address)
    except FileNotFoundError:
        return None
