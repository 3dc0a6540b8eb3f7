"""Unix sockets in Sessionyard's private folder."""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's path may have only about 100 bytes; on Linux an open folder has a short one."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}" if sys.platform == "linux" else str(path)
    finally:
        os.close(folder)


def bind(path: Path) -> socket.socket:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with short_address(path) as address:
        listener.bind(address)
    path.chmod(0o600)
    return listener


def peer_pid(connection: socket.socket) -> int:
    """The process at the other end, according to the kernel."""
    if sys.platform == "linux":
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])
    return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
