"""Each line of a file with its commit, and the session, prompt and edit that wrote it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from sessions_app import transcript
from sessions_app.core.entries import Json, Kind
from sessions_app.core.errors import UserError
from sessions_app.core.text import counted
from sessions_app.links import entry_url
from sessions_app.models import Session
from sessions_app.search.blame.attribution import attribute
from sessions_app.search.blame.edits import recorded_edits
from sessions_app.search.blame.git_blame import BlamedFile, Commit, blame_on_disk
from sessions_app.transcript import LoadedEntry


@dataclass(eq=False)
class Origin:
    session: Session
    seq: int  # of the call
    time: int

    @property
    def url(self) -> str:
        return entry_url(self.session.id, self.seq)

    @cached_property
    def prompt(self) -> LoadedEntry | None:
        """The latest before the edit. That of a subagent is its task."""
        earlier = transcript.rows(self.session).filter(kind=Kind.PROMPT, seq__lt=self.seq)
        return next(iter(transcript.load(earlier.reverse()[:1])), None)


@dataclass
class BlamedLine:
    number: int
    text: str
    commit: Commit
    origin: Origin | None
    guessed: bool

    def as_json(self) -> Json:
        origin = self.origin
        prompt = origin.prompt if origin else None
        return {
            "line": self.number,
            "text": self.text,
            "commit": self.commit.sha,
            "session_id": origin and origin.session.id,
            "root_id": origin and origin.session.root_id,
            "agent": origin and origin.session.agent,
            "title": origin and origin.session.title,
            "prompt": prompt and prompt.entry.text[:500],
            "url": origin and origin.url,
            "guessed": self.guessed,
        }


def blame(path: Path, line: int | None = None) -> list[BlamedLine]:
    lines = attributed(blame_on_disk(path))
    if line is not None and not 1 <= line <= len(lines):
        raise UserError(f"{path} has {counted(len(lines), 'line')}, so there is no line {line}.")
    return lines if line is None else [lines[line - 1]]


def attributed(file: BlamedFile) -> list[BlamedLine]:
    found = attribute(file.lines, file.commits, recorded_edits(file))
    edits = {each.edit for each in found if each}
    sessions = Session.objects.in_bulk({edit.session_row for edit in edits})
    origins = {edit: Origin(sessions[edit.session_row], edit.seq, edit.time) for edit in edits}
    return [
        BlamedLine(
            number, text, commit, origins[each.edit] if each else None, bool(each and each.guessed)
        )
        for number, (text, commit, each) in enumerate(
            zip(file.lines, file.commits, found, strict=True), 1
        )
    ]


def in_blocks(lines: list[BlamedLine]) -> list[list[BlamedLine]]:
    """Consecutive lines that have one origin and one commit."""
    return [
        list(block)
        for _, block in groupby(lines, lambda line: (line.origin, line.commit, line.guessed))
    ]
