"""Open another program's SQLite database without changing or adding a file beside it."""

import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sessions_app.readers.base import UnreadableSource

_LOCK_WAIT_SECONDS = 0.5
_COPY_SECONDS = 30  # how long a private copy is reused before it is released
_WAL_VERSION = slice(18, 20)  # in the file's header
_CHANGED = "the database changed while it was being read"

_copies: dict[Path, tuple[str, sqlite3.Connection]] = {}


def file_state(database: Path) -> str:
    """Differs after every commit. In WAL mode a commit leaves the main file as it was."""
    return f"{_stat_signature(database)} {_stat_signature(_side_file(database, '-wal'))}"


@contextmanager
def reading(database: Path) -> Iterator[sqlite3.Connection]:
    """Open one short read transaction; a long one would block the owner's checkpoints.

    SQLite creates -wal and -shm files to read a WAL database, even read-only. So there are three
    cases: open it in place if that creates nothing, open a private copy if it has a -wal file but
    no -shm file, and otherwise open it as immutable.
    """
    uri, before = f"{database.absolute().as_uri()}?mode=ro", _stat_signature(database)
    try:
        if not _would_create_side_files(database):
            with closing(_connect(f"{uri}&readonly_shm=1")) as connection:
                connection.execute("BEGIN")
                yield connection
        elif _side_file(database, "-wal").exists():
            yield _private_copy(database)
        else:
            # Without a log the file is the whole database. This takes no lock, hence the check.
            with closing(_connect(f"{uri}&immutable=1")) as connection:
                yield connection
            if _stat_signature(database) != before:
                raise UnreadableSource(_CHANGED)
    except sqlite3.Error as error:
        raise UnreadableSource(str(error)) from None


def _stat_signature(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _side_file(database: Path, suffix: str) -> Path:
    return Path(f"{database.resolve()}{suffix}")


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _would_create_side_files(database: Path) -> bool:
    """Whether SQLite would make a -wal or -shm file to read it, even read-only."""
    if _side_file(database, "-wal").exists() and _side_file(database, "-shm").exists():
        return False
    with database.open("rb") as file:
        return file.read(_WAL_VERSION.stop)[_WAL_VERSION] == b"\2\2"


def _private_copy(database: Path) -> sqlite3.Connection:
    """For a log without its -shm file, as in a synced store, which SQLite cannot read in place.

    The database may hold credentials, so the copy is unlinked as soon as it is open.
    """
    state = file_state(database)
    cached = _copies.get(database)
    if cached and cached[0] == state:
        return cached[1]
    with tempfile.TemporaryDirectory(prefix="sessionyard-") as folder:
        copy = Path(folder, "copy.db")
        shutil.copyfile(database, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(_side_file(database, "-wal"), _side_file(copy, "-wal"))
        if file_state(database) != state:
            raise UnreadableSource(_CHANGED)
        connection = _connect(copy.as_uri())
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
    _copies[database] = (state, connection)
    release = threading.Timer(_COPY_SECONDS, _copies.pop, (database, None))
    release.daemon = True
    release.start()
    return connection
