"""The texts that tell a parent session how its child ended, or that it is still running."""

from sessions_app.core.injected_text import subagent_name
from sessions_app.core.status import Reason
from sessions_app.journal.schema import Phase, Trigger
from sessions_app.journal.state import MILESTONES, JournalState

MAX_RESULT_CHARACTERS = 200_000
_REASONS = {
    Reason.CANCELLED: "was cancelled",
    Reason.ERROR: "failed with an error",
    Reason.MAX_TURNS: "was aborted at its max_turns",
    Reason.MAX_TIME: "was aborted at its max_time_minutes",
    Reason.INTERRUPTED: "was interrupted when Sessionyard stopped",
}


def result(child: JournalState) -> str:
    if len(child.result) > MAX_RESULT_CHARACTERS:
        return f"{child.result[:MAX_RESULT_CHARACTERS]}\n[The rest was cut off.]"
    return child.result or "(The subagent ended without a reply.)"


def has_result(child: JournalState) -> bool:
    """Whether an ended child finished its reply. The user can complete one in mid-reply."""
    finished = child.concluded or not child.last_turn_is_unfinished
    return child.phase is Phase.COMPLETED and finished


def replaces_failure(child: JournalState) -> bool:
    """Whether this is the child's first result, and it had ended without one before."""
    events = [milestone.event for milestone in child.history[:-1]]
    never_completed = MILESTONES[Trigger.COMPLETE] not in events
    return has_result(child) and never_completed and MILESTONES[Trigger.ABORT] in events


def failure(child: JournalState) -> str:
    if child.reason:
        problem = f"{_name(child)} {_REASONS[child.reason]}, and has no result."
        detail = child.evidence if child.reason is Reason.ERROR else ""
    else:
        problem = f"{_name(child)} was ended before it had finished its reply."
        detail = child.problem
    unfinished = child.result and (child.problem or not child.reason)
    partial_reply = f"\n\nIts last words, which may be incomplete:\n\n{result(child)}"
    return f"{problem} {detail}".rstrip() + (partial_reply if unfinished else "")


def message(child: JournalState) -> str:
    if not has_result(child):
        return failure(child)
    return f"{_name(child)} has completed. Its result:\n\n{result(child)}"


def still_open_message(child: JournalState) -> str:
    first_line = f"session_id: {child.opened.id}\n"
    if child.settings.interactive:
        return (
            f"{first_line}The subagent is open for the user. You can end your turn: "
            "its result will reach you as a message."
        )
    return (
        f"{first_line}The subagent is still running. Call wait_for_task with this session_id, "
        "or end your turn, and its result will reach you as a message."
    )


def _name(child: JournalState) -> str:
    return subagent_name(child.opened.title, child.opened.id)
