"""What has changed since the user last looked. A look keeps a copy of each changed text file."""

from pathlib import Path

from msgspec import structs

from agents_app.actions.review import notes
from agents_app.actions.review.notes import Look
from agents_app.actions.review.subject import Subject
from agents_app.worktrees.changes import FileChange
from agents_app.worktrees.contents import ABSENT, Content
from sessions_app.core import clock
from sessions_app.core.entries import FileEdit

_KEPT_LOOKS = 10
_MAX_COPIED_BYTES = 50 * 2**20  # for one look
_VISIT_MS = 30 * 60_000  # a look this recent, at the same files, is the present one


def record(subject: Subject, *, reviewed: bool = False) -> None:
    versions, copies = subject.versions, _copies(subject)
    with notes.editing(subject.folder) as own:
        if own.looks and own.looks[-1].versions == versions:
            own.looks[-1].reviewed |= reviewed
            return
        copies.mkdir(mode=0o700, parents=True, exist_ok=True)
        budget = _MAX_COPIED_BYTES
        for path, version in versions.items():
            if budget > 0 and version != ABSENT and not (copies / version).exists():
                content = subject.new(path)
                if content.data is not None and not content.is_binary:
                    budget -= (copies / version).write_bytes(content.data)
        own.looks = [*own.looks, Look(time=clock.now(), versions=versions, reviewed=reviewed)][
            -_KEPT_LOOKS:
        ]
        needed = {version for look in own.looks for version in look.versions.values()}
        for copy in copies.iterdir():
            if copy.name not in needed:
                copy.unlink()


def last(subject: Subject) -> Look | None:
    """The look before the present visit, so that a reload does not count as one."""
    looks = subject.notes.looks
    if not looks:
        return None
    latest = looks[-1]
    is_present = latest.versions == subject.versions and clock.now() - latest.time < _VISIT_MS
    if is_present and not latest.reviewed:
        return looks[-2] if len(looks) > 1 else None
    return latest


def find(subject: Subject, time: int) -> Look | None:
    """The look of that time; the oldest if it is no longer kept."""
    looks = subject.notes.looks
    return next((each for each in looks if each.time >= time), looks[-1] if looks else None)


def content_at(subject: Subject, look: Look, path: str) -> Content:
    """A file that had not changed then, or of which there is no copy, is as in the base."""
    version = look.versions.get(path)
    if version == ABSENT:
        return Content(b"")
    if version and (copy := _copies(subject) / version).is_file():
        return Content(copy.read_bytes())
    return subject.old(path)


def changed_since(subject: Subject, look: Look) -> list[FileChange]:
    found = []
    for path in sorted(subject.files.keys() | look.versions.keys()):
        if path not in look.versions:
            found.append(subject.files[path])
        elif look.versions[path] != subject.version_of(path):
            file = structs.replace(subject.files.get(path) or FileChange(path), old_path=None)
            file.is_new = look.versions[path] == ABSENT
            old, new = content_at(subject, look, path), subject.new(path)
            if not (file.binary or new.data is None):
                file.added, file.removed = FileEdit(path, old.text, new.text).line_counts()
            found.append(file)
    return found


def _copies(subject: Subject) -> Path:
    return subject.folder / "copies"
