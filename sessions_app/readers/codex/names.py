"""Thread names, which Codex keeps outside the rollouts."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sessions_app.core import records
from sessions_app.readers import databases
from sessions_app.readers.base import UnreadableSource
from sessions_app.readers.fields import text

INDEX = "session_index.jsonl"
# Before there was a name column, naming a thread changed its title, else the first prompt.
_QUERIES = (
    "SELECT id, name FROM threads WHERE name != ''",
    "SELECT id, title FROM threads WHERE first_user_message NOT IN ('', title) AND title != ''",
)


def thread_names(root: Path) -> dict[str, str]:
    """By thread id. The files are read again only when one of them has changed."""
    versions = []
    for path in sorted([root / INDEX, *root.glob("state_*.sqlite"), *root.glob("state_*-wal")]):
        with suppress(OSError):
            status = path.stat()
            versions.append((path, status.st_size, status.st_ctime_ns))
    return _read(tuple(versions))


@lru_cache(maxsize=4)
def _read(versions: tuple[tuple[Path, int, int], ...]) -> dict[str, str]:
    names: dict[str, str] = {}
    for path, _, _ in versions:
        with suppress(OSError, UnreadableSource):
            if path.name == INDEX and path.is_file():
                names |= _from_index(path)
            elif path.suffix == ".sqlite" and path.is_file():
                names |= _from_database(path)
    return names


def _from_index(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        lines = filter(None, map(records.decode, file))
        return {text(line.get("id")): text(line.get("thread_name")) for line in lines}


def _from_database(path: Path) -> dict[str, str]:
    with databases.reading(path) as database:
        columns = {row[1] for row in database.execute("PRAGMA table_info(threads)")}
        rows = database.execute(_QUERIES[0] if "name" in columns else _QUERIES[1])
        return {text(thread): text(name) for thread, name in rows}
