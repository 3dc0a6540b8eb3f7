"""A bundle's folder: who wrote its replay, and what the files beside the replay add."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sessions_app.bundle_format.layout import PRODUCER, RECEIPT, SUMMARY
from sessions_app.core import paths, records
from sessions_app.core.entries import Json
from sessions_app.readers.base import UnreadableSource
from sessions_app.readers.files import read_json

CHECKPOINT = "checkpoint.json"
LEGACY_FOLDER = ".autopilot"
MAX_SUMMARY_BYTES = 4 * 2**20
_HEADER_BYTES = 65_536


@lru_cache(maxsize=4096)
def header_of(replay: Path, signature: str) -> Json | None:
    """The first record; empty if it is damaged, and None until it is written whole."""
    with replay.open("rb") as file:
        opening = file.read(_HEADER_BYTES)
    line, newline, _ = opening.lstrip(b"\xef\xbb\xbf \t\r\n").partition(b"\n")
    return records.decode(line) or ({} if newline or len(opening) == _HEADER_BYTES else None)


def is_own(header: Json) -> bool:
    """Whether Sessionyard wrote the bundle, of a session that it already shows."""
    return str(header.get("producer")).partition("@")[0] == PRODUCER


def migration_record(name: str) -> Path:
    """The file that records a migrated bundle's project, which the bundle does not name."""
    return paths.migrations() / f"{name}.json"


def migrated_from(name: str) -> str | None:
    return _read_text_field(migration_record(name), "project")


def sidecars(folder: Path) -> list[Path]:
    return [folder / SUMMARY, folder / RECEIPT, folder / CHECKPOINT]


def read_sidecars(folder: Path) -> Json:
    """The working directory, summary and receipt, each where there is one."""
    found: Json = {}
    if folder.parents[1].name == LEGACY_FOLDER:
        found["cwd"] = str(folder.parents[2])
    elif cwd := _read_text_field(folder / CHECKPOINT, "working_dir"):
        found["cwd"] = cwd
    elif folder.parent == paths.bundles():
        found["cwd"] = migrated_from(folder.name)
    if is_regular_file(folder / SUMMARY):
        with (folder / SUMMARY).open(encoding="utf-8-sig", errors="replace") as file:
            found["summary"] = file.read(MAX_SUMMARY_BYTES).strip()
    if is_regular_file(folder / RECEIPT):
        with suppress(UnreadableSource):  # It is written last, and may be caught half-way.
            found["receipt"] = read_json(folder / RECEIPT)
    return found


def is_regular_file(path: Path) -> bool:
    """Symlinks are refused: a cloned project could point one at any file of the user's."""
    return path.is_file() and not path.is_symlink()


def _read_text_field(path: Path, name: str) -> str | None:
    try:
        value = read_json(path).get(name) if is_regular_file(path) else None
    except UnreadableSource:
        return None
    return value if isinstance(value, str) else None
