"""A session and its subagents as one Markdown document."""

import json
from collections.abc import Iterator

from sessions_app.bundle_format import events
from sessions_app.bundles.export.markup import code, fenced, inline, prose, quote
from sessions_app.bundles.export.spool import Spool
from sessions_app.bundles.export.summary import title_of
from sessions_app.bundles.export.totals import SessionTotals, relative_path
from sessions_app.readers import registry

_SPEAKERS = {"prompt": "User", "reply": "Assistant"}


def document(totals: SessionTotals, spool: Spool) -> Iterator[str]:
    for block in _blocks(totals, spool):
        yield f"{block}\n\n"


def _blocks(totals: SessionTotals, spool: Spool) -> Iterator[str]:
    described = totals.description
    yield f"# {inline(title_of(totals))}"
    facts = (
        inline(registry.agent_label(described.agent)),
        code(totals.session_id),
        described.parent_id and f"subagent of {code(described.parent_id)}",
        described.started_at,
        f"{described.status} (a snapshot)" if described.snapshot else described.status,
        f"privacy: {totals.privacy}",
    )
    yield " · ".join(filter(None, facts))
    for event in spool.replay(totals.session_id):
        match event:
            case events.MessageEvent(kind="prompt" | "reply"):
                yield f"## {_SPEAKERS[event.kind]}{_marks(event)}"
                yield prose(event.entry().text)
            case events.MessageEvent():
                yield f"**{event.kind.capitalize()}**{_marks(event)}"
                yield quote(event.entry().text)
            case events.ToolCallEvent():
                yield from _call(event, spool.answer(totals.session_id, event), described.cwd)
            case events.ToolOutput(id=None):
                yield fenced(event.entry().text)
            case events.SubagentLink():
                yield f"Started the subagent {code(event.session_id)}, which follows below."


def _call(
    call: events.ToolCallEvent, answer: events.ToolOutput | None, cwd: str | None
) -> Iterator[str]:
    is_command = call.tool_kind == "command"
    subject = f" {code(call.subject)}" if call.subject and not is_command else ""
    yield f"**{inline(call.tool)}**{subject}{_marks(call)}{_outcome(answer)}"
    changes = (answer.changes if answer else []) or call.changes
    if is_command:
        yield fenced(call.subject, "sh")
    elif call.steps:
        yield "\n".join(f"- {inline(step.text)} ({inline(step.status)})" for step in call.steps)
    elif not changes and call.params and list(call.params.values()) != [call.subject]:
        yield fenced(json.dumps(call.params, indent=2, ensure_ascii=False), "json")
    for change in changes:
        heading = f"--- {relative_path(change.path, cwd)}"
        yield fenced("\n".join([heading, *change.diff_lines()]), "diff")
    if answer and answer.output and answer.output.content.strip():
        yield fenced(answer.output.content)


def _outcome(answer: events.ToolOutput | None) -> str:
    if answer is None:
        return " → no result"
    if answer.exit_code is not None:
        return f" → exit {answer.exit_code}"
    return " → failed" if answer.failed else ""


def _marks(event: events.EntryEvent) -> str:
    marks = {
        "copied from an earlier session": event.copied,
        "abandoned": event.abandoned,
        "cut off": event.cut,
        "images left out": event.images or event.images_omitted,
    }
    return "".join(f" ({mark})" for mark, applies in marks.items() if applies)
