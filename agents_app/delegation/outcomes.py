"""What a parent is told about its child."""

from sessions_app.stores.journal.state import State

MAX_RESULT_CHARACTERS = 200_000
_REASONS = {
    "cancelled": "was cancelled",
    "error": "failed with an error",
    "max_turns": "was aborted at its max_turns",
    "max_time": "was aborted at its max_time_minutes",
    "interrupted": "was interrupted when Sessionyard stopped",
}


def result(child: State) -> str:
    if len(child.result) > MAX_RESULT_CHARACTERS:
        return f"{child.result[:MAX_RESULT_CHARACTERS]}\n[The rest was cut off.]"
    return child.result or "(The subagent ended without a reply.)"


def failure(child: State) -> str:
    problem = f"{_named(child)} {_REASONS[child.reason or 'error']}, and has no result."
    return f"{problem} {child.evidence}" if child.reason == "error" else problem


def message(child: State) -> str:
    if child.phase == "aborted":
        return failure(child)
    return f"{_named(child)} has completed. Its result:\n\n{result(child)}"


def handle(child: State) -> str:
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


def _named(child: State) -> str:
    return f'The subagent "{child.opened.title}" (session {child.opened.id})'
