"""Copy a project's legacy bundles into the home. The project is only read."""

import filecmp
import shutil
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock

from sessions_app.bundle_format.layout import REPLAY
from sessions_app.core import paths, records
from sessions_app.core.errors import Conflict, NewerFormat, UserError
from sessions_app.readers.openagents import bundle

RECORD_VERSION = 1
Outcome = Literal["copied", "updated", "already there"]


def project_of(folder: Path) -> Path:
    """The project that a user means by itself, its .autopilot or its .autopilot/sessions."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    if folder.parts[-2:] == (bundle.LEGACY_FOLDER, "sessions"):
        return folder.parents[1]
    return folder.parent if folder.name == bundle.LEGACY_FOLDER else folder


def legacy_bundles(project: Path) -> list[Path]:
    folders = sorted(project.glob(f"{bundle.LEGACY_FOLDER}/sessions/*/"))
    return [folder for folder in folders if bundle.is_regular_file(folder / REPLAY)]


def migrate(original: Path) -> Outcome:
    """Copy one bundle, or bring its earlier copy up to date. No other bundle is replaced."""
    staging = paths.data_directory() / "migrating"  # so that each file appears whole or not at all
    with FileLock(paths.lock("migrate")):
        shutil.rmtree(staging, ignore_errors=True)  # left by a migration that was killed
        try:
            return _copy(original, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _copy(original: Path, staging: Path) -> Outcome:
    project, copy = original.parents[2], paths.bundles() / original.name
    names = [
        path.relative_to(original) for path in original.rglob("*") if bundle.is_regular_file(path)
    ]
    recorded = _recorded_project(original.name)
    if not copy.exists():
        _record_project(original.name, project)
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in names:
            paths.write_atomically(staging / name, (original / name).read_bytes())
        shutil.move(staging, copy)
        return "copied"
    differing = [name for name in names if not _same(original / name, copy / name)]
    if not differing:
        return "already there"
    replay = (original / REPLAY).read_bytes()
    if recorded != str(project) or not replay.startswith((copy / REPLAY).read_bytes()):
        raise Conflict(f"{copy} holds a different session with this id, and was left as it is")
    # The replay goes first, since a receipt says that the replay is complete.
    for name in sorted(differing, key=lambda name: name != Path(REPLAY)):
        paths.write_atomically(staging / name, (original / name).read_bytes())
        (copy / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.move(staging / name, copy / name)
    return "updated"


def _same(original: Path, copy: Path) -> bool:
    return copy.is_file() and filecmp.cmp(original, copy, shallow=False)


def _record_project(name: str, project: Path) -> None:
    record = {"version": RECORD_VERSION, "project": str(project)}
    paths.write_atomically(bundle.migration_record(name), msgspec.json.encode(record))


def _recorded_project(name: str) -> object:
    path = bundle.migration_record(name)
    record = (records.decode(path.read_bytes()) if path.is_file() else None) or {}
    if record.get("version", RECORD_VERSION) != RECORD_VERSION:
        raise NewerFormat(path, record["version"], RECORD_VERSION)
    return record.get("project")
