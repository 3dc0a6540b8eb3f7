"""PR_SUMMARY.md, made from the transcript alone. What is not recorded is stated as unknown."""

import re
from collections.abc import Iterator, Sequence

from sessions_app.bundles.export.markup import code, inline, quote
from sessions_app.bundles.export.totals import QUOTED_CHARS, ChangedFile, Check, SessionTotals
from sessions_app.core.text import at_least, counted
from sessions_app.readers import registry
from sessions_app.render import statuses

_MAX_LISTED = 100
_MAX_CHECKS = 30
_TITLE_CHARS = 100
_SENTENCE_END = re.compile(r"(?<!\b\w\.\w)\. ")  # not that of "e.g."
_WITHHELD = "Withheld: this bundle holds hashes only."


def summarize(tree: Sequence[SessionTotals]) -> str:
    """The summary of the first session; the others are its descendants, parents first."""
    top = tree[0]
    sections = {
        "Task": _task(top),
        "Outcome": _outcome(top),
        "Files changed": _files(tree),
        "Verification": _verification(tree),
        "Subagents": _subagents(tree),
        "Cost": _cost(tree),
        "Session": _facts(top),
    }
    blocks = [f"# {inline(title_of(top))}"]
    if top.description.snapshot:
        blocks.append("**Snapshot:** the session was still open, so this may be incomplete.")
    for heading, body in sections.items():
        blocks += [f"## {heading}", *body]
    return "\n\n".join(blocks) + "\n"


def title_of(totals: SessionTotals) -> str:
    """A title that is a whole prompt is cut down to its first sentence."""
    title = totals.description.title or f"Session {totals.session_id}"
    if len(title) <= _TITLE_CHARS:
        return title
    sentence, *rest = _SENTENCE_END.split(title[:_TITLE_CHARS])
    return sentence if rest else (sentence.rpartition(" ")[0] or sentence) + " …"


def command_of(check: Check, totals: SessionTotals) -> str:
    return check.command.removeprefix(f"cd {totals.description.cwd} && ")


def result_of(check: Check) -> str:
    if check.failed is None:
        return "no result was recorded"
    if check.exit_code is not None:
        result = f"exit {check.exit_code}"
    elif check.failed:
        result = "failed"
    elif check.left_running:
        return "left running, so its result is not known"
    else:
        result = "ended without an error"  # Claude Code stores only a code that is not 0
    return (
        f"{result}, which is the result of the line's last command"
        if check.hides_exit_code
        else result
    )


def _task(top: SessionTotals) -> Iterator[str]:
    if not top.prompts:
        yield _WITHHELD if top.privacy == "hashes" else "The transcript holds no prompt."
        return
    first, *later = top.prompts
    yield _quoted(first)
    if later:
        yield "Later prompts:"
        yield _listed([inline(prompt) for prompt in later], top.prompt_count - 1)


def _outcome(top: SessionTotals) -> Iterator[str]:
    yield f"Status: **{_status(top)}**."
    if top.description.reason == "error" and top.last_error:
        yield f"The last error: {code(top.last_error)}"
    if top.last_reply:
        yield "The agent's last reply:"
        yield _quoted(top.last_reply)
    else:
        yield _WITHHELD if top.privacy == "hashes" else "The transcript holds no reply."


def _files(tree: Sequence[SessionTotals]) -> Iterator[str]:
    files: dict[str, ChangedFile] = {}
    for totals in tree:
        for path, change in totals.files.items():
            total = files.setdefault(path, ChangedFile(action=change.action))
            total.added, total.removed = total.added + change.added, total.removed + change.removed
            total.overwrote |= change.overwrote
    if not files:
        yield "The transcript records no edit. Changes made by shell commands are not counted."
        return
    added = sum(change.added for change in files.values())
    overwrote = any(change.overwrote for change in files.values())
    removed = at_least(sum(change.removed for change in files.values()), overwrote)
    whose = ", subagents' too" if any(totals.files for totals in tree[1:]) else ""
    yield (
        f"{counted(len(files), 'file')}, +{added} -{removed}, summed over the recorded edits"
        f"{whose}. Changes made by shell commands are not counted."
    )
    if tree[0].privacy != "hashes":
        suffixes = {"create": ", new or rewritten", "delete": ", deleted"}
        yield _listed(
            [
                f"{code(path)} +{change.added} -{at_least(change.removed, change.overwrote)}"
                f"{', overwritten' if change.overwrote else suffixes.get(change.action, '')}"
                for path, change in sorted(files.items())
            ]
        )


def _verification(tree: Sequence[SessionTotals]) -> Iterator[str]:
    runs = [(check, totals) for totals in tree for check in totals.checks]
    if own := tree[0].project_check:
        command = "" if tree[0].privacy == "hashes" else f" {code(own.command)}"
        outcome = "passed" if own.exit_code == 0 else "failed"
        stale = " The files have changed since." if own.status == "stale" else ""
        yield f"The project's check{command} {outcome} at {_minute(own.ended_at)} UTC.{stale}"
    elif not runs:
        yield "Nothing was verified: no test or lint command was found in the transcript."
    if not runs:
        return
    runs.sort(key=lambda run: run[0].time)
    earlier = len(runs) - _MAX_CHECKS
    yield (
        f"The last {_MAX_CHECKS} of {len(runs)} test and lint commands; the receipts list all:"
        if earlier > 0
        else "Test and lint commands, in the order they ran:"
    )
    yield _listed(
        [
            f"{code(command_of(check, totals))} → {result_of(check)}"
            + ("" if totals is tree[0] else " (in a subagent)")
            for check, totals in runs[-_MAX_CHECKS:]
        ]
    )
    if max(totals.last_change_at for totals in tree) > runs[-1][0].time:
        yield "Files were edited after the last of these."


def _subagents(tree: Sequence[SessionTotals]) -> Iterator[str]:
    depths, lines = {tree[0].session_id: -1}, []
    for totals in tree[1 : _MAX_LISTED + 1]:
        described = totals.description
        depths[totals.session_id] = depth = depths[described.parent_id or ""] + 1
        figures = (
            inline(registry.agent_label(described.agent)),
            inline(described.subagent_type or ""),
            _status(totals).lower(),
            counted(len(totals.tool_calls), "tool call"),
            _dollars([totals]),
            "guessed link" if described.parent_guessed else "",
            code(totals.session_id),
        )
        title = f"**{inline(title_of(totals))}**"
        lines.append(f"{'  ' * depth}- {title}: {', '.join(filter(None, figures))}")
    if len(tree) - 1 > len(lines):
        lines.append(f"- and {len(tree) - 1 - len(lines)} more")
    yield "\n".join(lines) or "None."


def _cost(tree: Sequence[SessionTotals]) -> Iterator[str]:
    if not any(totals.cost_usd is not None or totals.unpriced_calls for totals in tree):
        yield "Unknown: the transcript records no token usage."
        return
    groups = {"This session": tree[:1], "With subagents": tree} if tree[1:] else {"Total": tree}
    rows = [
        "| | Input tokens | Cache read | Cache write | Output tokens | Estimated cost |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for label, group in groups.items():
        sums = (
            f"{sum(getattr(totals.tokens, name) for totals in group):,}"
            for name in ("input", "cache_read", "cache_write", "output")
        )
        rows.append(f"| {' | '.join((label, *sums, _dollars(group)))} |")
    yield "\n".join(rows)


def _facts(top: SessionTotals) -> Iterator[str]:
    described = top.description
    agent = f"{registry.agent_label(described.agent)} {described.agent_version or ''}"
    facts = {
        "ID": code(top.session_id),
        "Agent": inline(agent),
        "Models": ", ".join(code(model) for model, _ in top.models.most_common(_MAX_LISTED)),
        "Tool calls": f"{len(top.tool_calls):,}",
        "Time": f"{_minute(described.started_at)} to {_minute(described.updated_at)} UTC",
        "Branch": described.branch and code(described.branch),
        "Base commit": described.base_commit and code(described.base_commit),
        "Head commit": top.head_commit and code(top.head_commit),
        "Privacy": top.privacy,
    }
    yield _listed([f"{name}: {value}" for name, value in facts.items() if value])


def _status(totals: SessionTotals) -> str:
    described = totals.description
    return statuses.status_style(described.status, described.activity or described.reason).word


def _dollars(group: Sequence[SessionTotals]) -> str:
    priced = [totals.cost_usd for totals in group if totals.cost_usd is not None]
    if not priced:
        return "unpriced"
    amount = f"${sum(priced):,.2f}" if sum(priced) >= 0.1 else f"${sum(priced):.4f}"
    unpriced = sum(totals.unpriced_calls for totals in group)
    return f"{amount} and {counted(unpriced, 'unpriced call')}" if unpriced else amount


def _quoted(text: str) -> str:
    if len(text) <= QUOTED_CHARS:
        return quote(text)
    return quote(text[:QUOTED_CHARS] + "…") + "\n\nShortened here; REPLAY.jsonl holds all of it."


def _listed(lines: list[str], total: int = 0) -> str:
    shown = lines[:_MAX_LISTED]
    more = max(total, len(lines)) - len(shown)
    return "\n".join(f"- {line}" for line in shown + ([f"and {more:,} more"] if more else []))


def _minute(time: str) -> str:
    return time[:16].replace("T", " ")
