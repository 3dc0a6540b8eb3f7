"""Several agents' attempts at one task."""

from agents_app.actions import index_client, service
from agents_app.actions.review.checks import checks
from agents_app.actions.review.task import TaskReview
from agents_app.inputs import ChangesInput
from sessions_app.core.errors import Conflict, NotFound
from sessions_app.core.text import counted
from sessions_app.models import Session


def attempts_in(group: str) -> list[TaskReview]:
    """One for each worktree: an attempt that another agent continued is that agent's now."""
    sessions = Session.objects.filter(attempt_group=group, visible=True)
    tasks = {task.top: task for task in map(TaskReview, sessions.order_by("started_at", "id"))}
    if not tasks:
        raise NotFound(f"No attempts have the id {group!r}")
    return list(tasks.values())


def left_over(attempts: list[TaskReview]) -> list[TaskReview]:
    """Those that can be cleaned up because another was kept."""
    if not any(each.notes.kept for each in attempts):
        return []
    others = (each for each in attempts if not each.notes.kept)
    return [each for each in others if each.changes.present or each.changes.source]


async def clean_up(group: str, confirmations: dict[str, str]) -> str:
    """Cancel and remove the attempts whose losses, by session id, the user has seen."""
    tasks = await index_client.read_slowly(lambda: left_over(attempts_in(group)))
    tasks = [task for task in tasks if task.session.id in confirmations]
    refusals = []
    for task in tasks:
        try:
            await _clean_up(task, ChangesInput(confirm=confirmations[task.session.id]))
        except Conflict as error:
            refusals.append(f"{task.worktree.branch}: {error}")
    outcome = f"Removed {counted(len(tasks) - len(refusals), 'attempt')}."
    if refusals:
        raise Conflict("\n".join([outcome, *refusals]))
    return outcome


async def _clean_up(task: TaskReview, wanted: ChangesInput) -> None:
    await service.cancel(task.session)
    await checks.cancel(task.folder)
    await index_client.read_slowly(lambda: task.clean_up(wanted))
