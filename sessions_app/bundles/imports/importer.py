"""Verify a package, then import all of it or none.

The sessions' folders are copied to a staging folder, and one rename moves them all to INCOMING,
where the reader already sees them. An empty folder there means that the session is removed. They
are then moved into place one by one; if that is interrupted, the next start or import finishes it.
"""

import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec
from filelock import FileLock

from sessions_app.bundle_format import layout, signatures
from sessions_app.bundle_format.hashing import file_hash
from sessions_app.bundle_format.receipt import Receipt
from sessions_app.bundles.imports import trajectory
from sessions_app.bundles.imports.package import DamagedPackage, Package, write_file
from sessions_app.bundles.imports.verify import VerifiedSession, verify
from sessions_app.core import marks, paths
from sessions_app.core.errors import Conflict, NewerFormat, UserError
from sessions_app.core.text import counted
from sessions_app.readers import base, registry
from sessions_app.readers.formats import atif

_SHOWN_PROBLEMS = 10
_FOREIGN_READER = "openagents"


@dataclass
class ImportChanges:
    """How many sessions an import added, replaced, and removed as no longer in their tree."""

    added: int = 0
    replaced: int = 0
    removed: int = 0


@dataclass
class ImportResult:
    session_ids: list[str]
    top_ids: list[str]
    own: bool  # False for another program's bundles
    changes: ImportChanges
    warnings: list[str]
    signed: str = "Unsigned."

    @property
    def changed(self) -> bool:
        return self.changes != ImportChanges()

    def describe(self) -> list[str]:
        """What the import did, in sentences."""
        count, tops = counted(len(self.session_ids), "session"), ", ".join(self.top_ids)
        lines = [f"Imported {count}: {tops}" if self.changed else f"Already imported: {tops}"]
        if self.changes.replaced:
            lines.append(
                f"Replaced the earlier import of {counted(self.changes.replaced, 'session')}."
            )
        if self.changes.removed:
            subagents = counted(self.changes.removed, "subagent")
            lines.append(f"Removed {subagents} that only the earlier import had.")
        return [*lines, self.signed]

    def all_warnings(self, shown: Iterable[tuple[str, str]]) -> list[str]:
        """`shown` has the id of each top session, and where the index now takes it from."""
        shadowed = [each for each, held_in in shown if self.own and held_in != "import"]
        warnings = [f"{each} is here already, and that copy is the one shown" for each in shadowed]
        return [*warnings, *self.warnings]


def import_package(package: Package) -> ImportResult:
    if package.trajectory:
        with package.trajectory.open("rb") as file:
            return import_trajectory(file, str(package.trajectory))
    report = verify(package, signatures.default_signers())
    if report.problems:
        problems = "; ".join(report.problems[:_SHOWN_PROBLEMS])
        raise UserError(f"Nothing was imported, since the bundle does not verify. {problems}")
    sessions = report.sessions
    _check_ids(sessions)
    own = [each for each in sessions if each.receipt]
    if own and len(own) < len(sessions):
        raise UserError("Nothing was imported: import another program's bundles on their own.")
    paths.prepare()
    deleted = marks.load().deleted
    with FileLock(paths.lock("import")):
        _move_into_place()
        changes = _add_own(package, sessions) if own else _add_foreign(package, sessions)
    ids = [each.session_id if own else _foreign_id(each) for each in sessions]
    if deleted := deleted & set(ids):
        marks.undelete(deleted)
        changes.added = max(changes.added, len(deleted))
    tops = [
        shown_id
        for shown_id, each in zip(ids, sessions, strict=True)
        if not (each.receipt and each.receipt.parent_id in ids)
    ]
    return ImportResult(ids, tops, bool(own), changes, report.warnings, report.describe_signers())


def import_trajectory(file: IO[bytes], label: str) -> ImportResult:
    """Import an ATIF document. It replaces an earlier import only if it has all of its steps."""
    tree, changes = trajectory.split(file, label), ImportChanges()
    paths.prepare()
    with FileLock(paths.lock("import")):
        _move_into_place()
        with _staging_folder() as copies:
            for session_id, lines in tree.files.items():
                earlier = _earlier_trajectory(session_id, lines)
                if earlier != lines:
                    write_file(copies / session_id / atif.FILE, lines)
                    changes.added += not earlier
                    changes.replaced += bool(earlier)
            paths.imports().mkdir(mode=0o700, exist_ok=True)
            copies.rename(paths.imports() / layout.INCOMING)
        _move_into_place()
    if deleted := marks.load().deleted & tree.files.keys():
        marks.undelete(deleted)
    ids = list(tree.files)
    return ImportResult(ids, ids[:1], True, changes, tree.warnings)


def _earlier_trajectory(session_id: str, lines: list[bytes]) -> list[bytes]:
    path = paths.imports() / session_id / atif.FILE
    earlier = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    if path.parent.exists() and not (earlier and earlier[1:] == lines[1 : len(earlier)]):
        raise Conflict(
            f"Nothing was imported: the earlier import of {session_id} holds what this trajectory "
            "lacks. To replace it, delete that session first."
        )
    return earlier


def finish_interrupted_import() -> None:
    if (paths.imports() / layout.INCOMING).exists():
        with FileLock(paths.lock("import")):
            _move_into_place()


def _check_ids(sessions: list[VerifiedSession]) -> None:
    parents: dict[str, str | None] = {}
    for each in sessions:
        if not re.match(layout.ID_PATTERN, each.session_id):
            raise DamagedPackage(
                each.folder, f"{each.session_id[:200]!r} is not a valid session id"
            )
        if each.session_id in parents:
            raise DamagedPackage(
                each.folder, f"the package holds the session {each.session_id} twice"
            )
        parents[each.session_id] = each.receipt.parent_id if each.receipt else None
    for session_id, ancestor in parents.items():
        for _ in range(layout.MAX_DEPTH):
            ancestor = parents.get(ancestor or "")
        if ancestor in parents:
            raise UserError(
                f"The session {session_id} is in a cycle, or deeper than {layout.MAX_DEPTH}."
            )


def _add_own(package: Package, sessions: list[VerifiedSession]) -> ImportChanges:
    imports = paths.imports()
    ids = {each.session_id for each in sessions}
    dropped = _earlier_descendants(ids) - ids
    changed = [each for each in sessions if not _matches(imports / each.session_id, each)]
    if not (changed or dropped):
        return ImportChanges()
    replaced = [each for each in changed if (imports / each.session_id).exists()]
    hashed = {
        each.session_id for each in changed if each.receipt and each.receipt.privacy == "hashes"
    }
    _check_no_text_is_lost(hashed | (_earlier_descendants(hashed) & dropped))
    with _staged(package, changed) as copies:
        for session_id in dropped:
            (copies / session_id).mkdir()
        imports.mkdir(mode=0o700, exist_ok=True)
        copies.rename(imports / layout.INCOMING)
    _move_into_place()
    return ImportChanges(len(changed) - len(replaced), len(replaced), len(dropped))


def _check_no_text_is_lost(session_ids: set[str]) -> None:
    """A bundle of hashes must not replace or remove an import that can be read."""
    for session_id in sorted(session_ids):
        if (paths.imports() / session_id).exists() and _has_text(session_id):
            raise Conflict(
                f"Nothing was imported: this bundle holds only hashes, and would replace the "
                f"readable import of {session_id}. To replace it, delete that session first."
            )


def _has_text(session_id: str) -> bool:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        content = (paths.imports() / session_id / layout.RECEIPT).read_bytes()
        return msgspec.json.decode(content, type=Receipt).privacy != "hashes"
    return True  # with a damaged receipt, its replay may still be readable


def _add_foreign(package: Package, sessions: list[VerifiedSession]) -> ImportChanges:
    """Add another program's bundles to the home's OpenAgents bundles, replacing none."""
    new = [each for each in sessions if not _matches(paths.bundles() / each.session_id, each)]
    for each in new:
        if (target := paths.bundles() / each.session_id).exists():
            raise Conflict(f"Nothing was imported: {target} already holds another bundle.")
    with _staged(package, new) as copies:
        paths.bundles().mkdir(mode=0o700, exist_ok=True)
        for each in new:
            (copies / each.session_id).rename(paths.bundles() / each.session_id)
    return ImportChanges(added=len(new))


def _foreign_id(session: VerifiedSession) -> str:
    replay = paths.bundles() / session.session_id / layout.REPLAY
    for source in registry.reader(_FOREIGN_READER).locate(paths.bundles(), replay):
        if isinstance(source, base.Source):
            return base.session_id(_FOREIGN_READER, source.key)
    raise UserError(f"{replay} was copied, but is not in a form that can be shown.")


@contextmanager
def _staging_folder() -> Iterator[Path]:
    copies = paths.data_directory() / "importing"
    shutil.rmtree(copies, ignore_errors=True)  # left by an import that was killed
    copies.mkdir(mode=0o700)
    try:
        yield copies
    finally:
        shutil.rmtree(copies, ignore_errors=True)


@contextmanager
def _staged(package: Package, sessions: list[VerifiedSession]) -> Iterator[Path]:
    with _staging_folder() as copies:
        for each in sessions:
            for name in each.hashes:
                chunks = package.chunks(posixpath.join(each.folder, name))
                write_file(copies / each.session_id / name, chunks)
            if not _matches(copies / each.session_id, each):
                raise DamagedPackage(each.folder, "it changed while it was being imported")
        yield copies


def _move_into_place() -> None:
    incoming = paths.imports() / layout.INCOMING
    if not incoming.exists():
        return
    for folder in list(incoming.iterdir()):
        target = paths.imports() / folder.name
        if target.exists():
            shutil.rmtree(target)
        if any(folder.iterdir()):
            folder.rename(target)
        else:
            folder.rmdir()
    incoming.rmdir()


def _matches(folder: Path, session: VerifiedSession) -> bool:
    return all(
        (folder / name).is_file() and file_hash(folder / name) == stated
        for name, stated in session.hashes.items()
    )


class _Versioned(msgspec.Struct):
    bundle_version: int


def _earlier_descendants(session_ids: set[str]) -> set[str]:
    found: set[str] = set()
    pending = list(session_ids)
    while pending:
        path = paths.imports() / pending.pop() / layout.RECEIPT
        with suppress(FileNotFoundError, msgspec.DecodeError):
            content = path.read_bytes()
            version = msgspec.json.decode(content, type=_Versioned).bundle_version
            if version > layout.FORMAT_VERSION:
                raise NewerFormat(path, version, layout.FORMAT_VERSION)
            children = msgspec.json.decode(content, type=Receipt).children
            new = {child.session_id for child in children} - found
            found |= new
            pending += new
    return found
