"""Find a project's directory from the name of a folder that was made from its path."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path


def directory_named(name: str, encode: Callable[[str], str]) -> str | None:
    """The one existing directory whose encoded parts, joined with hyphens, give the name."""
    existing = list(_matches(name, encode, Path("/")))
    return str(existing[0]) if len(existing) == 1 else None


def _matches(name: str, encode: Callable[[str], str], below: Path) -> Iterator[Path]:
    with suppress(OSError):
        for child in below.iterdir():
            part = encode(child.name)
            if name == part and child.is_dir():
                yield child
            elif name.startswith(f"{part}-"):
                yield from _matches(name.removeprefix(f"{part}-"), encode, child)
