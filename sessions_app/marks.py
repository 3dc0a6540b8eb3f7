"""What the user said about sessions: names, stars and deletions. It outlives the cache."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec
from filelock import FileLock
from msgspec import Struct

from sessions_app import paths
from sessions_app.errors import NewerFormat, Refusal

FORMAT_VERSION = 1


class _Versioned(Struct):
    version: int = FORMAT_VERSION


class Marks(_Versioned):
    names: dict[str, str] = {}
    stars: set[str] = set()
    deleted: set[str] = set()


def load() -> Marks:
    path = paths.marks()
    try:
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > FORMAT_VERSION:
            raise NewerFormat(path, version, FORMAT_VERSION)
        return msgspec.json.decode(text, type=Marks)
    except FileNotFoundError:
        return Marks()
    except (ValueError, msgspec.DecodeError) as error:
        raise Refusal(
            f"{path} is damaged ({error}). It holds your names, stars and deletions: "
            "mend it, or move it away to go on without them."
        ) from None


@contextmanager
def editing() -> Iterator[Marks]:
    with FileLock(paths.lock("marks")):
        marks = load()
        yield marks
        paths.write_atomically(paths.marks(), msgspec.json.encode(marks, order="deterministic"))


def undelete(session_ids: Iterable[str]) -> None:
    with editing() as marks:
        marks.deleted.difference_update(session_ids)
