"""What a parent is told about its child."""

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
    """Whether an ended child gave a whole answer. The user can complete one that has not."""
    finished = child.concluded or not child.last_turn_is_unfinished
    return child.phase is Phase.COMPLETED and finished


def replaces_failure(child: JournalState) -> bool:
    """Whether this is the child's first result, and it had ended without one before."""
    events = [milestone.event for milestone in child.history[:-1]]
    never_completed = MILESTONES[Trigger.COMPLETE] not in events
    return has_result(child) and never_completed and MILESTONES[Trigger.ABORT] in events


def failure(child: JournalState) -> str:
    if child.reason:
        problem = f"{_named(child)} {_REASONS[child.reason]}, and has no result."
        detail = child.evidence if child.reason is Reason.ERROR else ""
    else:
        problem = f"{_named(child)} was ended before it had finished its reply."
        detail = child.problem
    unfinished = child.result and (child.problem or not child.reason)
    last_words = f"\n\nIts last words, which may be incomplete:\n\n{result(child)}"
    return f"{problem} {detail}".rstrip() + (last_words if unfinished else "")


def message(child: JournalState) -> str:
    if not has_result(child):
        return failure(child)
    return f"{_named(child)} has completed. Its result:\n\n{result(child)}"


def handle(child: JournalState) -> str:
    opening = f"session_id: {child.opened.id}\n"
    if child.settings.interactive:
        return (
            f"{opening}The subagent is open for the user. You can end your turn: "
            "its result will reach you as a message."
        )
    return (
        f"{opening}The subagent is still running. Call wait_for_task with this session_id, "
        "or end your turn, and its result will reach you as a message."
    )


def _named(child: JournalState) -> str:
    return subagent_name(child.opened.title, child.opened.id)
