"""Open another program's SQLite database without changing or adding a file beside it."""

import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sessions_app.stores.reader import UnreadableSource

_LOCK_WAIT_SECONDS = 0.5
_COPY_SECONDS = 30  # how long a copy serves further reads before its space is given back
_WAL_VERSION = slice(18, 20)  # in the file's header

_copies: dict[Path, tuple[str, sqlite3.Connection]] = {}


def file_state(database: Path) -> str:
    """Differs after every commit. In WAL mode a commit leaves the main file as it was."""
    states = []
    for path in (database, _beside(database, "-wal")):
        with suppress(FileNotFoundError):
            status = path.stat()
            states.append(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}")
    return " ".join(states)


@contextmanager
def reading(database: Path) -> Iterator[sqlite3.Connection]:
    """One short read transaction; a long one would hold back the owner's checkpoints."""
    try:
        if _is_closed_wal(database):
            yield _private_copy(database)
            return
        address = f"{database.absolute().as_uri()}?mode=ro&readonly_shm=1"
        with closing(_connect(address)) as connection:
            connection.execute("BEGIN")
            yield connection
    except sqlite3.Error as error:
        raise UnreadableSource(str(error)) from None


def _beside(database: Path, suffix: str) -> Path:
    return Path(f"{database.resolve()}{suffix}")


def _connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, uri=True, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _is_closed_wal(database: Path) -> bool:
    """Whether SQLite would make a -wal or -shm file to read it, even read-only."""
    if _beside(database, "-wal").exists() and _beside(database, "-shm").exists():
        return False
    with database.open("rb") as file:
        return file.read(_WAL_VERSION.stop)[_WAL_VERSION] == b"\2\2"


def _private_copy(database: Path) -> sqlite3.Connection:
    """The database holds credentials, so the copy is unlinked as soon as it is open."""
    state = file_state(database)
    held = _copies.get(database)
    if held and held[0] == state:
        return held[1]
    with tempfile.TemporaryDirectory(prefix="sessionyard-") as folder:
        copy = Path(folder, "copy.db")
        shutil.copyfile(database, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(_beside(database, "-wal"), _beside(copy, "-wal"))
        if file_state(database) != state:
            raise UnreadableSource("the database changed while it was being read")
        connection = _connect(copy.as_uri())
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
    _copies[database] = (state, connection)
    release = threading.Timer(_COPY_SECONDS, _copies.pop, (database, None))
    release.daemon = True
    release.start()
    return connection
