"""Tell the index which tasks have unmerged work, and which of them would conflict.

git is asked only about a task whose session or branches have changed. The branches are watched
with a few `stat` calls, so that a merge made anywhere takes the task off To review.
"""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from agents_app.actions import index_client
from agents_app.actions.workspaces import workspace_of
from agents_app.config import last_valid_config
from agents_app.monitors.trial_merges import Work, base_work, conflicting_files
from agents_app.worktrees.branches import base_tip
from agents_app.worktrees.changes import review, stat_signature
from agents_app.worktrees.config import config_of
from agents_app.worktrees.planning import Worktree
from sessions_app.core import hub, marks
from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.core.git import query
from sessions_app.indexing.service import indexer
from sessions_app.models import Session

_POLL_SECONDS = 2.0
_BUSY_SECONDS = 15.0  # between looks at a worktree that an agent is working in
_PAUSE_SECONDS = 0.5
_KEPT_CONFLICTS, _KEPT_FILES = 3, 50
_thread = ThreadPoolExecutor(1, "open-tasks")


class Task(NamedTuple):
    session: Session
    worktree: Worktree


@dataclass
class Inspection:
    """What git said of a task's worktree, and what would make that out of date."""

    version: object
    at: float = field(default_factory=time.monotonic)
    watched: dict[Path, object] = field(default_factory=dict)
    work: Work | None = None  # None: nothing is unmerged
    file_count: int = 0
    base_conflicts: list[str] = field(default_factory=list)
    # By the other task's worktree: the time of its inspection, and the files.
    conflicts: dict[Path, tuple[float, list[str]]] = field(default_factory=dict)

    def has_moved(self) -> bool:
        return any(stat_signature(path) != before for path, before in self.watched.items())


class OpenTasks:
    def __init__(self) -> None:
        self._tasks: dict[str, Task] = {}  # by session id
        self._inspections: dict[Path, Inspection] = {}  # by worktree
        self._reported: dict[str, tuple[int, list[Json]]] = {}
        self._unloaded: set[str] | None = None  # None: all sessions

    async def follow(self) -> None:
        with hub.subscribe() as subscription:
            while True:
                with suppress(UserError):  # the index is being rebuilt, which ends in a change
                    await self._refresh()
                await asyncio.sleep(_PAUSE_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS if self._needs_polling() else None):
                        changed = await subscription.changes()
                        if self._unloaded is not None:
                            self._unloaded |= changed or set()

    def _needs_polling(self) -> bool:
        busy = any(task.session.is_busy for task in self._tasks.values())
        return busy or any(each.work for each in self._inspections.values())

    async def _refresh(self) -> None:
        if self._unloaded is None or self._unloaded:
            loaded = await index_client.read(lambda: _load_tasks(self._unloaded))
            for session_id in self._unloaded or ():
                self._tasks.pop(session_id, None)
            self._tasks |= loaded
            self._reported |= {
                each: (task.session.unmerged_files, task.session.conflicts or [])
                for each, task in loaded.items()
            }
            self._unloaded = set()
        if self._tasks:
            states = await asyncio.get_running_loop().run_in_executor(_thread, self.states)
            for session_id, state in states.items():
                if state != self._reported[session_id]:
                    await asyncio.wrap_future(indexer.report_worktree(session_id, *state))
                    self._reported[session_id] = state

    def states(self) -> dict[str, tuple[int, list[Json]]]:
        """For each task, its number of unmerged files and its conflicts."""
        by_worktree: dict[Path, list[Task]] = defaultdict(list)
        for task in self._tasks.values():
            by_worktree[task.worktree.top].append(task)
        self._inspections = {top: self._inspect(tasks) for top, tasks in by_worktree.items()}
        # Children may work in their parent's worktree, and a continuation takes it over.
        owners = [
            min(tasks, key=lambda each: (each.session.depth, -each.session.started_at))
            for top, tasks in by_worktree.items()
            if self._inspections[top].work
        ]
        conflicts: dict[str, list[Json]] = defaultdict(list)
        for task in owners:
            if files := self._inspections[task.worktree.top].base_conflicts:
                conflicts[task.session.id].append(_conflict(task.worktree.base, None, files))
        for pair in combinations(sorted(owners, key=lambda each: each.session.id), 2):
            files = self._conflicting_files(*pair)
            for task, (other, _) in (pair, pair[::-1]) if files else ():
                conflicts[task.session.id].append(_conflict(other.title, other.id, files))
        counts = {
            task.session.id: self._inspections[task.worktree.top].file_count for task in owners
        }
        return {
            each: (counts.get(each, 0), conflicts[each][:_KEPT_CONFLICTS]) for each in self._tasks
        }

    def _inspect(self, tasks: list[Task]) -> Inspection:
        """The earlier inspection of the tasks' worktree if it still holds, else a new one."""
        worktree, is_busy = tasks[0].worktree, any(task.session.is_busy for task in tasks)
        version = {(task.session.id, task.session.revision, task.session.is_busy) for task in tasks}
        earlier = self._inspections.get(worktree.top)
        if earlier and is_busy and time.monotonic() < earlier.at + _BUSY_SECONDS:
            return earlier
        if earlier and earlier.version == version and not earlier.has_moved():
            return earlier
        inspection = Inspection(version)
        with suppress(UserError, OSError):  # its repository is gone, or it is being removed
            _ask_git(worktree, inspection)
        return inspection

    def _conflicting_files(self, one: Task, other: Task) -> list[str]:
        ours, theirs = (self._inspections[task.worktree.top] for task in (one, other))
        if one.worktree.repository != other.worktree.repository or _are_rivals(one, other):
            return []
        tried_at, files = ours.conflicts.get(other.worktree.top, (None, []))
        if tried_at != theirs.at:
            assert ours.work and theirs.work
            with suppress(UserError, OSError):
                files = conflicting_files(one.worktree.repository, ours.work, theirs.work)
            ours.conflicts[other.worktree.top] = theirs.at, files
        return files


def _load_tasks(session_ids: set[str] | None) -> dict[str, Task]:
    """Tasks from before the inbox began are history."""
    sessions = Session.objects.filter(
        visible=True, updated_at__gt=marks.load().inbox_since, driven__isnull=False
    )
    if session_ids is not None and len(session_ids) < 500:
        sessions = sessions.filter(id__in=session_ids)
    tasks = {}
    for session in sessions:
        workspace = workspace_of(session)
        worktree = workspace and workspace.own_worktree()
        if (
            session.driven
            and worktree
            and (session.unmerged_files or session.is_open or worktree.exists())
        ):
            tasks[session.id] = Task(session, worktree)
            session.driven = None  # large, and not needed again
    return tasks


def _ask_git(worktree: Worktree, inspection: Inspection) -> None:
    inspection.watched = {path: stat_signature(path) for path in _watched_paths(worktree)}
    project = config_of(worktree.repository, last_valid_config().projects)
    changes = review(worktree, project.copy_files)
    tip = changes.source_tip
    if not (tip and changes.file_count and (changes.unmerged or changes.uncommitted)):
        return
    files = frozenset(file.path for file in changes.files)
    directory = worktree.top if changes.present else worktree.repository
    inspection.work = Work(directory, tip, files, frozenset(changes.uncommitted))
    inspection.file_count = changes.file_count
    if not (changes.squashed_into or changes.operation):
        base = base_work(worktree, base_tip(worktree), tip)
        inspection.base_conflicts = conflicting_files(worktree.repository, inspection.work, base)


def _watched_paths(worktree: Worktree) -> list[Path]:
    """What a commit, a merge, a fetch or a clean-up writes to."""
    where = ("rev-parse", "--path-format=absolute")
    common = Path(query(worktree.repository, *where, "--git-common-dir") or worktree.repository)
    own = worktree.exists() and query(worktree.top, *where, "--git-dir")
    local_base = worktree.base.partition("/")[2] or worktree.base
    refs = [f"refs/heads/{name}" for name in (worktree.base, local_base, worktree.branch)]
    shared = [common / name for name in (*refs, "packed-refs", "reftable", "FETCH_HEAD")]
    return [*shared, worktree.top, *([Path(own, "HEAD"), Path(own, "index")] if own else [])]


def _are_rivals(one: Task, other: Task) -> bool:
    """Attempts at one task are meant to change the same lines, and only one will be merged."""
    return (
        bool(one.session.attempt_group) and one.session.attempt_group == other.session.attempt_group
    )


def _conflict(name: str, session_id: str | None, files: list[str]) -> Json:
    return {"name": name, "session_id": session_id, "files": files[:_KEPT_FILES]}
