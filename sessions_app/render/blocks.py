"""An entry, or a call with its result, arranged for reading. Nothing here asks the database."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from sessions_app.core import model_errors
from sessions_app.core.entries import Entry, FileEdit, Image, Kind, Tool
from sessions_app.core.injected_text import SubagentReport, parse_report
from sessions_app.core.text import one_line
from sessions_app.models import EntryRow, Session
from sessions_app.render.excerpts import argument_lines, context_preview, preview, relative
from sessions_app.render.markdown import MAX_MARKDOWN_CHARS
from sessions_app.render.time_zone import local_time
from sessions_app.transcript import LoadedEntry

# Formats that cannot hold a script.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
RECENT_ENTRIES = 40  # an older call without a result is not taken to be running

_FOLDED_LABELS = {
    Kind.THINKING: ("thought", "Thinking"),
    Kind.CONTEXT: ("info", "Context"),
    Kind.COMPACTION: ("compress", "Compacted"),
    Kind.RESULT: ("other", "Result"),
    Kind.NOTICE: ("info", "Notice"),
    Kind.ERROR: ("attention", "Error"),
    Kind.INTERRUPTION: ("stop", "Interrupted"),
}
_LITERAL_SUBJECTS = ("command", "read", "edit", "search", "fetch")
_MCP_NAME = re.compile(r"^mcp__(.+?)__(.+)")  # a server and its tool
_SUBJECT_FITS_CHARS = 60
_NOTICEABLE_MS = 50


class BlockSection(NamedTuple):
    """One text of a block. Its place among the block's sections is its address."""

    style: Literal["prose", "plain", "command", "arguments", "output", "diff"]
    text: str
    label: str = ""
    path: str = ""  # of a diff's file, absolute


@dataclass
class Block:
    session: Session
    loaded: LoadedEntry
    result: LoadedEntry | None = None
    children: Sequence[Session] = ()  # that this call started, or that this entry reports on
    children_after: Sequence[Session] = ()  # started after it, by no known call

    @property
    def row(self) -> EntryRow:
        return self.loaded.row

    @property
    def entry(self) -> Entry:
        return self.loaded.entry

    @property
    def kind(self) -> str:
        return self.entry.kind.name.lower()

    @property
    def slot(self) -> str:
        """Identifies the element that holds the cards of the subagents that this call starts."""
        return f"e{self.row.seq}" if self.row.call is None else str(self.row.call)

    @cached_property
    def report(self) -> SubagentReport | None:
        return _report(self.entry)

    @property
    def failed(self) -> bool:
        return self.row.failed or self.entry.kind is Kind.ERROR

    @property
    def starts_open(self) -> bool:
        """A failure starts unfolded, unless its summary line already explains it."""
        is_explained = self.entry.kind is Kind.ERROR and model_errors.explain(self.entry.text)
        return self.failed and not is_explained

    @property
    def icon(self) -> str:
        if self.entry.tool:
            return self.entry.tool.kind
        return _FOLDED_LABELS.get(self.entry.kind, ("other", ""))[0]

    @property
    def name(self) -> str:
        if self.entry.tool:
            return _MCP_NAME.sub(r"\2 (\1)", one_line(self.entry.tool.name))
        return _FOLDED_LABELS.get(self.entry.kind, ("", "Call"))[1]

    @cached_property
    def subject(self) -> str:
        tool = self.entry.tool
        if self.entry.kind is Kind.ERROR and (plain := model_errors.explain(self.entry.text)):
            return plain
        if tool is None:
            shorten = context_preview if self.entry.kind is Kind.CONTEXT else preview
            return shorten(self.entry.text)
        current = [step.text for step in tool.steps if step.status == "in_progress"]
        return one_line(" · ".join([self._relative(tool.subject[:2000]), *current[:1]]))

    @property
    def subject_is_literal(self) -> bool:
        return self.entry.tool is not None and self.icon in _LITERAL_SUBJECTS

    @property
    def later_day(self) -> str:
        """A prompt's date, if it is not the day on which the session started."""
        if self.entry.kind is not Kind.PROMPT or not self.row.time:
            return ""
        day = local_time(self.row.time).date()
        return "" if day == local_time(self.session.started_at).date() else f"{day:%-d %b}"

    @cached_property
    def changes(self) -> list[FileEdit]:
        return (self.result.entry.changes if self.result else []) or self.entry.changes

    @property
    def overwrote(self) -> bool:
        existed = bool(self.result and self.result.entry.overwrote)
        return existed and any(change.action == "create" for change in self.changes)

    @property
    def line_counts(self) -> tuple[int, int]:
        counts = [change.line_counts() for change in self.changes]
        return sum(added for added, _ in counts), sum(removed for _, removed in counts)

    @property
    def outcome(self) -> str:
        """The result of a call, in a word or two."""
        if self.entry.kind is not Kind.CALL:
            return ""
        if self.result is None:
            return "running" if self._may_be_running else "no result"
        answer = self.result.entry
        if answer.exit_code:
            return f"exit {answer.exit_code}"
        if self.failed:
            return "failed"
        if self.icon == "plan":
            return ""  # "done" would seem to speak of its steps
        if self.icon in ("subagent", "edit") or not answer.text.strip():
            return "image" if answer.images else "done"
        lines = answer.text.rstrip().count("\n") + 1
        return f"{lines:,} lines" if lines > 1 else "1 line"

    @property
    def answer(self) -> str:
        return preview(self.result.entry.text) if self.result else ""

    @property
    def elapsed(self) -> int | None:
        if self.result and self.result.row.time and self.row.time:
            taken = self.result.row.time - self.row.time
            return taken if taken >= _NOTICEABLE_MS else None
        return None

    @property
    def images(self) -> list[Image]:
        both = self.entry.images + (self.result.entry.images if self.result else [])
        return [image for image in both if image.media_type in IMAGE_TYPES]

    @cached_property
    def sections(self) -> list[BlockSection]:
        """The call's sections come first, so that their URLs stay valid when the result arrives."""
        if self.entry.tool:
            found = [*self._call_sections(self.entry.tool), *self._result_sections()]
        elif self.report:
            found = [_prose(self.report.body)]
        elif self._is_markdown:
            found = [_prose(self.entry.text)]
        else:
            style: Literal["output", "plain"] = "output" if self.kind == "result" else "plain"
            found = [BlockSection(style, self.entry.text), *self._diff_sections()]
        return [section for section in found if section.text.strip() or section.style == "diff"]

    def _diff_sections(self) -> Iterator[BlockSection]:
        for change in self.changes:
            written = (
                " (overwritten; its old text is not recorded)" if self.overwrote else " (written)"
            )
            action = {"create": written, "delete": " (deleted)"}.get(change.action, "")
            label = self._relative(change.path) + (" (not applied)" if self.failed else action)
            path = posixpath.normpath(posixpath.join(self.session.cwd, change.path))
            yield BlockSection("diff", _diff_text(change), label, path)

    def _call_sections(self, tool: Tool) -> Iterator[BlockSection]:
        if tool.kind == "command":
            yield BlockSection("command", tool.subject)
        if not (self.changes or tool.steps):
            fits = tool.kind == "command" or len(self.subject) <= _SUBJECT_FITS_CHARS
            rest = {
                name: value
                for name, value in tool.input.items()
                if not (fits and value == tool.subject)
            }
            yield BlockSection("arguments", "\n".join(argument_lines(rest)))
        yield from self._diff_sections()

    def _result_sections(self) -> Iterator[BlockSection]:
        if self.result and self.icon == "subagent":
            yield _prose(self.result.entry.text)._replace(label="Result")
        elif self.result:
            yield BlockSection("output", self.result.entry.text.rstrip())

    @property
    def _is_markdown(self) -> bool:
        """Thinking counts only if it is a summary with headings; other thinking is too long."""
        if self.entry.kind is Kind.THINKING:
            return self.entry.text.startswith("**")
        return self.entry.kind in (Kind.PROMPT, Kind.REPLY, Kind.COMPACTION)

    @property
    def _may_be_running(self) -> bool:
        is_recent = self.row.seq >= self.session.entry_count - RECENT_ENTRIES
        return is_recent and self.session.is_mid_turn

    def _relative(self, text: str) -> str:
        return relative(text.removeprefix(f"cd {self.session.cwd} && "), self.session.cwd)


def children_of(loaded: LoadedEntry, children: Sequence[Session]) -> list[Session]:
    """Those of a session's subagents that this entry started, or reports on."""
    if report := _report(loaded.entry):
        return [child for child in children if child.id == report.session_id]
    if loaded.entry.kind is not Kind.CALL or loaded.row.call is None:
        return []
    return [child for child in children if child.parent_call == loaded.row.call]


def _report(entry: Entry) -> SubagentReport | None:
    return parse_report(entry.text) if entry.kind is Kind.NOTICE else None


def _diff_text(change: FileEdit) -> str:
    """Two texts do not say where in the file they lie, so their hunks get no line numbers."""
    if change.patch:
        return "\n".join(change.diff_lines())
    return "\n".join("@@" if line.startswith("@@") else line for line in change.diff_lines()[1:])


def _prose(text: str) -> BlockSection:
    return BlockSection("prose" if len(text) <= MAX_MARKDOWN_CHARS else "plain", text)
