"""Small JSON files that hold what the user typed or marked. They outlive the cache."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from sessions_app.core import paths
from sessions_app.core.errors import Conflict, NewerFormat

FORMAT_VERSION = 1
_lock = threading.RLock()  # only the server writes these files


class Versioned(Struct, kw_only=True):
    version: int = FORMAT_VERSION


V = TypeVar("V", bound=Versioned)


def load(path: Path, kind: type[V]) -> V | None:
    try:
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=Versioned).version
        if version > FORMAT_VERSION:
            raise NewerFormat(path, version, FORMAT_VERSION)
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        return None
    except (ValueError, msgspec.DecodeError) as error:
        raise Conflict(
            f"{path} is damaged ({error}). Fix the JSON, or rename the file to go on without it."
        ) from None


def save(path: Path, content: Versioned) -> None:
    paths.write_atomically(path, msgspec.json.encode(content))


@contextmanager
def editing(path: Path, kind: type[V]) -> Iterator[V]:
    with _lock:
        content = load(path, kind) or kind()
        yield content
        save(path, content)
