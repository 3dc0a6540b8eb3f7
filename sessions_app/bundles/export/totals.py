"""The totals of a session's events, for its receipt and its summary."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field

from sessions_app.bundle_format import events
from sessions_app.bundle_format.hashing import value_hash
from sessions_app.bundle_format.receipt import ProjectCheck, SideEffect, Tokens, ToolCallRecord
from sessions_app.bundles.export import checks
from sessions_app.core.entries import FileEdit
from sessions_app.core.git_output import commits_made
from sessions_app.redaction.privacy import Privacy

QUOTED_CHARS = 3000
_LISTED_PROMPTS = 8


@dataclass
class Check:
    command: str
    time: str
    exit_code: int | None
    failed: bool | None  # as the agent's store says; None without a result
    hides_exit_code: bool
    left_running: bool


@dataclass
class ChangedFile:
    added: int = 0
    removed: int = 0
    action: str = "edit"
    overwrote: bool = False  # so more lines were removed than are counted


@dataclass
class SessionTotals:
    """Copied history is not counted. At the `hashes` level it holds no text, command or path."""

    session_id: str
    description: events.Description
    privacy: Privacy
    prompts: list[str] = field(default_factory=list)  # the first few
    prompt_count: int = 0
    last_reply: str = ""
    last_error: str = ""
    entry_count: int = 0
    copied_count: int = 0  # entries below this seq are copied history
    tool_calls: list[ToolCallRecord] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    project_check: ProjectCheck | None = None
    files: dict[str, ChangedFile] = field(default_factory=dict)
    last_change_at: str = ""
    head_commit: str | None = None
    models: Counter[str] = field(default_factory=Counter)
    tokens: Tokens = field(default_factory=Tokens)
    cost_usd: float | None = None
    unpriced_calls: int = 0
    _unanswered: dict[str, events.ToolCallEvent] = field(default_factory=dict)
    _latency: int | None = None

    def add(self, event: events.ReplayEvent) -> None:
        if isinstance(event, events.EntryEvent):
            self.entry_count += 1
            self.copied_count = event.seq + 1 if event.copied else self.copied_count
        if getattr(event, "copied", False):
            return
        match event:
            case events.MessageEvent() if not event.abandoned:
                self._add_message(event)
            case events.ToolCallEvent():
                self._unanswered[event.id] = event
            case events.ToolResult():
                self._latency = event.latency_ms
            case events.ToolOutput(id=str(call_id)) if call_id in self._unanswered:
                self._add_call(self._unanswered.pop(call_id), event)
            case events.ModelCallEvent():
                self._add_model_call(event)

    def close(self) -> None:
        """Calls without a result come last: v1 pairs the others with the replay by order."""
        for call in self._unanswered.values():
            self._add_call(call, None)
        self._unanswered.clear()

    def _add_message(self, message: events.MessageEvent) -> None:
        text = "" if self.privacy == "hashes" else (message.text or "").strip()[: QUOTED_CHARS + 1]
        if message.kind == "prompt":
            self.prompt_count += 1
            if text and len(self.prompts) < _LISTED_PROMPTS:
                self.prompts.append(text)
        elif message.kind == "reply":
            self.last_reply = text or self.last_reply
        elif message.kind == "error":
            self.last_error = text

    def _add_call(self, call: events.ToolCallEvent, answer: events.ToolOutput | None) -> None:
        overwrote = bool(answer and answer.overwrote)
        self.tool_calls.append(
            ToolCallRecord(
                id=call.id,
                tool=call.tool,
                params_hash=call.params_hash,
                output_hash=answer.output_hash if answer else None,
                step_utility=None,
                latency_ms=self._latency if answer else None,
                side_effects=[
                    self._add_change(call.t, each, overwrote) for each in applied(call, answer)
                ],
            )
        )
        if call.tool_kind == "command":
            self._add_command(call, answer)

    def _add_command(self, call: events.ToolCallEvent, answer: events.ToolOutput | None) -> None:
        command = call.subject
        output = answer.output.content if answer and answer.output else ""
        for commit in commits_made(command, output):
            self.head_commit = commit.sha
        if checks.is_check(command):
            self.checks.append(
                Check(
                    value_hash(command) if self.privacy == "hashes" else command,
                    call.t,
                    answer.exit_code if answer else None,
                    answer.failed if answer else None,
                    checks.hides_exit_code(command),
                    checks.left_running(command, output),
                )
            )

    def _add_change(self, time: str, change: FileEdit, overwrote: bool) -> SideEffect:
        path = relative_path(change.path, self.description.cwd)
        withheld = self.privacy == "hashes"
        added, removed = change.line_counts()
        file = self.files.setdefault(value_hash(path) if withheld else path, ChangedFile())
        file.added, file.removed = file.added + added, file.removed + removed
        if overwrote and change.action == "create":
            file.overwrote = True
        elif change.action != "edit":
            file.action = change.action
        self.last_change_at = time
        return SideEffect("file_modified", None if withheld else path, added, removed)

    def _add_model_call(self, call: events.ModelCallEvent) -> None:
        if call.model:
            self.models[call.model] += 1
        self.tokens.input += call.input_tokens
        self.tokens.cache_read += call.cache_read_tokens
        self.tokens.cache_write += call.cache_write_tokens
        self.tokens.output += call.output_tokens
        if call.cost_usd is None:
            self.unpriced_calls += 1
        else:
            self.cost_usd = round((self.cost_usd or 0) + call.cost_usd, 9)


def applied(call: events.ToolCallEvent, answer: events.ToolOutput | None) -> list[FileEdit]:
    """The edits that are known to have been made."""
    return (answer.changes or call.changes) if answer and not answer.failed else []


def relative_path(path: str, cwd: str | None) -> str:
    path = posixpath.normpath(path)
    return path.removeprefix(cwd.rstrip("/") + "/") if cwd else path
