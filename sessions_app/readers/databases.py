"""Open another program's SQLite database without blocking it, or changing a file beside it."""

import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sessions_app.readers.base import UnreadableSource

_LOCK_WAIT_SECONDS = 0.5
_COPY_SECONDS = 30  # how long a private copy is reused before it is released
_HEADER_BYTES = 100  # they hold a counter of the commits that went through a rollback journal
_CHANGED = "the database changed while it was being read"

_copies: dict[Path, tuple[str, sqlite3.Connection]] = {}


def file_state(database: Path) -> str:
    """Differs after every commit. In WAL mode a commit leaves the main file as it was."""
    return f"{_stat_signature(database)} {_stat_signature(_side_file(database, '-wal'))}"


@contextmanager
def reading(database: Path) -> Iterator[sqlite3.Connection]:
    """Open one short read transaction; a long one would block the owner's checkpoints.

    A database is locked only if it has both a -wal and a -shm file, since a reader then blocks no
    writer. With only a -wal file, SQLite would create the other, so a private copy is read.

    Without a log, the file is read with no lock, and the result is refused if it changed meanwhile.
    A lock would make the owner's commits wait, and OpenCode exits if it meets one on a new file.
    """
    uri = f"{database.absolute().as_uri()}?mode=ro"
    try:
        if not _has_log(database):
            before = _committed_version(database)
            try:
                with closing(_connect(f"{uri}&immutable=1")) as connection:
                    yield connection
            finally:  # also after an error, since a half-changed file looks damaged
                if _committed_version(database) != before:
                    raise UnreadableSource(_CHANGED)
        elif _side_file(database, "-shm").exists():
            with closing(_connect(f"{uri}&readonly_shm=1")) as connection:
                connection.execute("BEGIN")
                yield connection
        else:
            yield _private_copy(database)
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


def _has_log(database: Path) -> bool:
    """Whether it has a log that holds something, or that may be in use."""
    if not database.stat().st_size:
        return False  # any log is left from a deleted database, and SQLite would remove it
    with suppress(FileNotFoundError):
        log_bytes = _side_file(database, "-wal").stat().st_size
        return log_bytes > 0 or _side_file(database, "-shm").exists()
    return False


def _committed_version(database: Path) -> tuple[str, bytes]:
    """Differs after every commit to the main file. Waits a little for one that is under way."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while _has_uncommitted_pages(database):
        if time.monotonic() > deadline:
            raise UnreadableSource("database is locked")
        time.sleep(0.01)
    with database.open("rb") as file:
        return _stat_signature(database), file.read(_HEADER_BYTES)


def _has_uncommitted_pages(database: Path) -> bool:
    """SQLite fills in the rollback journal's header before it writes to the main file."""
    with suppress(FileNotFoundError), _side_file(database, "-journal").open("rb") as journal:
        return any(journal.read(1))
    return False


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
