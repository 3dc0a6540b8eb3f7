"""The list of changed files, and each file's diff, which the page loads as it comes into view."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from pydantic import Field

from agents_app.actions.review import authors, comments, looks
from agents_app.actions.review.notes import Comment
from agents_app.actions.review.subject import Subject
from agents_app.worktrees.changes import FileChange
from agents_app.worktrees.contents import MAX_BYTES, Content, replacements
from sessions_app.links import cached_reverse
from sessions_app.queries import find_session
from sessions_app.render.file_diff import FileDiff, Place
from sessions_app.views.changed_files import file_anchor
from sessions_app.views.parameters import Parameters, Position

_LARGE_LINES = 1500  # a diff with more changed lines waits for a click
_MAX_INDENT = 6


class DiffParameters(Parameters):
    view: Literal["unified", "split"] = "unified"
    since: Position | None = None  # the time of a look
    version: str = ""


class FileParameters(DiffParameters):
    path: str = Field(max_length=4096)
    # Ranges of unchanged lines to show.
    open: str = Field(default="", max_length=4000, pattern=r"^([0-9]{1,9}-[0-9]{1,9},)*$")
    large: bool = False


class ListedFile(NamedTuple):
    change: FileChange
    anchor: str
    url: str
    content_version: str
    version: str  # changes whenever its diff or its comments would
    viewed: bool
    unsent: int
    doubt: str
    badge: str

    @property
    def height(self) -> int:
        """A class of heights, so that a file that is not yet loaded takes about its room."""
        return min((self.change.added + self.change.removed).bit_length(), 7)


class TreeRow(NamedTuple):
    name: str
    indent: int
    file: ListedFile | None  # None for a folder


class Listing:
    def __init__(self, subject: Subject, shown: DiffParameters) -> None:
        self._subject, self.shown = subject, shown
        self.look = None if shown.since is None else looks.find(subject, shown.since)

    @cached_property
    def files(self) -> list[ListedFile]:
        subject, changes = self._subject, self._subject.changes
        found = looks.changed_since(subject, self.look) if self.look else changes.files
        by_path: dict[str, list[Comment]] = defaultdict(list)
        for comment in subject.notes.comments:
            by_path[comment.path].append(comment)
        doubts = authors.doubts(subject)
        badges = dict.fromkeys(changes.uncommitted, "uncommitted")
        badges |= dict.fromkeys(changes.conflicts, "conflict")
        options = self.shown.model_dump(exclude={"version"}, exclude_defaults=True)
        url = cached_reverse("agents:file-diff", subject.session.id)
        listed = []
        for file in sorted(found, key=lambda each: each.path.split("/")):
            path = file.path
            content = subject.versions.get(path) or subject.version_of(path)
            listed.append(
                ListedFile(
                    file,
                    file_anchor(path),
                    f"{url}?{urlencode({'path': path} | options)}",
                    content,
                    fingerprint(content, changes.start, by_path[path]),
                    subject.notes.viewed.get(path) == content,
                    sum(not each.sent_at for each in by_path[path]),
                    doubts.get(path, ""),
                    badges.get(path, ""),
                )
            )
        return listed

    @property
    def viewed_count(self) -> int:
        return sum(file.viewed for file in self.files)

    @property
    def doubted_count(self) -> int:
        return sum(bool(file.doubt) for file in self.files)

    @property
    def version(self) -> str:
        changes, session = self._subject.changes, self._subject.session
        return fingerprint(
            self.files,
            (changes.confirmation, changes.other_branches, changes.nested_repositories),
            (changes.pull_request, session.title, session.status, session.activity),
            len(self._subject.notes.unsent),
        )

    def tree(self) -> list[TreeRow]:
        return list(_tree_rows([(file.change.path, file) for file in self.files], 0))


def _tree_rows(files: list[tuple[str, ListedFile]], depth: int) -> Iterator[TreeRow]:
    """`files` holds paths from one folder. A chain of folders with one child each is one row."""
    indent = min(depth, _MAX_INDENT)
    folders: dict[str, list[tuple[str, ListedFile]]] = defaultdict(list)
    for path, file in files:
        name, _, rest = path.partition("/")
        folders[name].append((rest, file))
    for name, inside in folders.items():
        yield from (TreeRow(name, indent, file) for rest, file in inside if not rest)
        if below := [(rest, file) for rest, file in inside if rest]:
            while len(tops := {rest[: rest.find("/") + 1] for rest, _ in below}) == 1 and all(tops):
                name += f"/{next(iter(tops))[:-1]}"
                below = [(rest.partition("/")[2], file) for rest, file in below]
            yield TreeRow(name, indent, None)
            yield from _tree_rows(below, depth + 1)


def fingerprint(*shown: object) -> str:
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]


@require_safe
def file_diff(request: HttpRequest, reference: str) -> HttpResponse:
    subject, wanted = Subject(find_session(reference)), FileParameters.read(request.GET)
    subject.reuse_listing()
    subject.require_file(wanted.path)
    look = None if wanted.since is None else looks.find(subject, wanted.since)
    old = looks.content_at(subject, look, wanted.path) if look else subject.old(wanted.path)
    context = _diff_context(subject, wanted, old, subject.new(wanted.path))
    return render(request, "agents/review/diff.html", context | {"session": subject.session})


def _diff_context(
    subject: Subject, wanted: FileParameters, old: Content, new: Content
) -> dict[str, Any]:
    own = [each for each in subject.notes.comments if each.path == wanted.path]
    if old.data is None or new.data is None:
        return {"remark": f"Larger than {MAX_BYTES >> 20} MB. Use git diff.", "unplaced": own}
    if old.is_binary or new.is_binary:
        return {"remark": "A binary file.", "unplaced": own}
    changes = replacements(old, new)
    size = sum(len(each.old) + len(each.new) for each in changes)
    if size > _LARGE_LINES and not (wanted.large or own):
        return {"large": size}
    placed: dict[Place, list[Comment]] = defaultdict(list)
    unplaced: list[Comment] = []
    for comment in own:
        line = comments.current_line(comment, (new if comment.side == "new" else old).lines)
        (placed[comment.side, line] if line else unplaced).append(comment)
    opened: set[Place] = set(placed)
    for span in filter(None, wanted.open.split(",")):
        first, _, last = span.partition("-")
        opened.update(("new", n) for n in range(int(first), min(int(last), len(new.lines)) + 1))
    diff = FileDiff(wanted.path, old.lines, new.lines, changes)
    writers = authors.FileAuthors(subject, wanted.path)
    hunks = [
        {
            "gap": hunk.gap_before,
            "authors": writers.of_hunk(hunk.removed, hunk.added),
            "rows": [
                (row.cells, [each for place in row.places for each in placed.get(place, ())])
                for row in hunk.rows
            ],
        }
        for hunk in diff.hunks(opened, split=wanted.view == "split")
    ]
    remark = "" if changes else "No line differs."
    if old.text and new.text and old.line_ending != new.line_ending:
        remark = f"Line endings changed from {old.line_ending} to {new.line_ending}."
    return {"hunks": hunks, "unplaced": unplaced, "remark": remark, "split": wanted.view == "split"}
