"""Runs a project's check: when a task completes, and on demand."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from agents_app.actions.review.subject import Subject
from agents_app.background import spawn
from agents_app.config import last_valid_config
from agents_app.process.agent_process import AgentProcess
from agents_app.runtime.supervisor import supervisor
from agents_app.worktrees.config import ProjectConfig, config_of
from agents_app.worktrees.planning import Workspace
from sessions_app.core import check_results, clock, hub, paths
from sessions_app.core.check_results import CheckResult, CheckStatus, blob_ids, review_folder
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.git import commit_of
from sessions_app.core.text import printable
from sessions_app.journal.schema import Phase

logger = logging.getLogger(__name__)
MAX_OUTPUT_BYTES = 200_000  # the end is kept
_REPORTED_CHARACTERS = 8000
_NAMED_FILES = 20
_SHELL = ("/bin/sh", "-c", 'exec /bin/sh -c "$1" </dev/null 2>&1', "sh")


@dataclass(frozen=True)
class CheckState:
    status: CheckStatus
    result: CheckResult

    @property
    def duration(self) -> int | None:
        return self.result.ended_at and self.result.ended_at - self.result.started_at

    @property
    def version(self) -> tuple[str, int]:
        return self.status, self.result.started_at

    @property
    def can_be_reported(self) -> bool:
        return self.status != "running" and self.result.exit_code != 0


class _Run:
    def __init__(self, folder: Path, top: Path, repository: Path, project: ProjectConfig) -> None:
        self.result = CheckResult(command=project.check, directory=str(top), started_at=clock.now())
        self.finished = asyncio.Event()
        self._folder, self._top, self._repository = folder, top, repository
        self._minutes = project.check_timeout_minutes
        self._output = bytearray()
        self._is_cut = False
        self._stop: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def so_far(self) -> CheckResult:
        text = bytes(self._output).decode(errors="replace")
        return structs.replace(self.result, output=("[…]\n" if self._is_cut else "") + text)

    def stop(self, outcome: str) -> None:
        if not self._stop.done():
            self._stop.set_result(outcome)

    async def execute(self) -> None:
        result = self.result
        try:
            before = await asyncio.to_thread(blob_ids, self._top)
            result.fingerprint = check_results.fingerprint(before)
            await asyncio.to_thread(check_results.save, self._folder, result)
            await self._run_command()
            after = await asyncio.to_thread(blob_ids, self._top)
            changed = {name for name, _ in before.items() ^ after.items()}
            result.changed_meanwhile = sorted(changed)[:_NAMED_FILES]
        except (UserError, OSError) as error:
            result.exit_code, result.outcome = None, f"could not run: {error}"
        result.ended_at = clock.now()
        await asyncio.to_thread(check_results.save, self._folder, self.so_far())

    async def _run_command(self) -> None:
        """It runs as an agent does, so that all that it starts ends with it, or with the server."""
        process = AgentProcess({"SESSIONYARD_PROJECT": str(self._repository)})
        reading, exiting = spawn(self._read(process)), spawn(process.exited.wait())
        try:
            await process.launch([*_SHELL, self.result.command], str(self._top))
            ends: list[asyncio.Future[Any]] = [exiting, self._stop]
            await asyncio.wait(
                ends, timeout=self._minutes * 60, return_when=asyncio.FIRST_COMPLETED
            )
            if exiting.done():
                self.result.exit_code = process.exit_code
                self.result.outcome = process.describe_exit()
            else:
                self.stop(f"ran for more than {self._minutes:g} minutes, and was stopped")
                self.result.outcome = self._stop.result()
        finally:
            await process.end()
            await asyncio.wait([reading], timeout=1)
            reading.cancel()
            exiting.cancel()

    async def _read(self, process: AgentProcess) -> None:
        while chunk := await process.stdout.read(2**16):
            self._output += chunk
            self._is_cut |= len(self._output) > MAX_OUTPUT_BYTES
            del self._output[:-MAX_OUTPUT_BYTES]


class Checks:
    """Only `running` may be called off the event loop."""

    def __init__(self) -> None:
        self.on_finished: Callable[[str], None] = lambda session_id: None
        self._runs: dict[Path, _Run] = {}  # by the review's folder
        self._checked_ends: dict[str, int] = {}  # when each task last completed

    def running(self, folder: Path) -> CheckState | None:
        run = self._runs.get(folder)
        return CheckState("running", run.so_far()) if run else None

    async def start(self, subject: Subject) -> None:
        """Do nothing if it is running already."""
        if reason := why_not_run(subject):
            raise Conflict(reason)
        if subject.folder not in self._runs:
            run = _Run(subject.folder, subject.top, subject.repository, subject.project)
            self._begin(subject.folder, run, subject.session.id)

    def start_if_completed(self, session_id: str) -> None:
        """For a session that has stopped. It needs no index, like all that the runtime calls."""
        runner = supervisor.get(session_id)
        if not runner or runner.state.phase is not Phase.COMPLETED or supervisor.stopping:
            return
        opened, ended_at = runner.state.opened, runner.state.history[-1].time
        worktree = msgspec.convert(opened.workspace, Workspace).own_worktree()
        is_shared = runner.parent and runner.parent.state.opened.workspace == opened.workspace
        if not worktree or is_shared or self._checked_ends.get(session_id) == ended_at:
            return
        project = config_of(worktree.repository, last_valid_config().projects)
        if project.check and worktree.exists():
            self._checked_ends[session_id] = ended_at
            folder = review_folder(session_id, worktree.top)
            self._begin(
                folder, _Run(folder, worktree.top, worktree.repository, project), session_id
            )

    async def cancel(self, folder: Path, outcome: str = "was cancelled") -> None:
        if run := self._runs.get(folder):
            run.stop(outcome)
            await run.finished.wait()

    async def stop(self) -> None:
        outcome = "was interrupted when Sessionyard stopped"
        await asyncio.gather(*(self.cancel(folder, outcome) for folder in list(self._runs)))

    def _begin(self, folder: Path, run: _Run, session_id: str) -> None:
        earlier, self._runs[folder] = self._runs.get(folder), run
        spawn(self._finish(folder, run, earlier, session_id))
        hub.publish([session_id])

    async def _finish(self, folder: Path, run: _Run, earlier: _Run | None, session_id: str) -> None:
        try:
            if earlier:
                earlier.stop("was started again")
                await earlier.finished.wait()
            await run.execute()
        except OSError as error:
            logger.warning("Could not save the check of %s: %s", session_id, error)
        finally:
            if self._runs.get(folder) is run:
                del self._runs[folder]
            run.finished.set()
        hub.publish([session_id])
        self.on_finished(session_id)


checks = Checks()


def why_not_run(subject: Subject) -> str:
    if not subject.project.check:
        return (
            f'This project has no check. Add check = "COMMAND" under '
            f'[projects."{subject.repository}"] in {paths.config()}.'
        )
    if subject.own_worktree and not subject.own_worktree.exists():
        return "There is no worktree to run it in. Resume the session to make it."
    return ""


def state_of(subject: Subject) -> CheckState | None:
    if running := checks.running(subject.folder):
        return running
    result = check_results.load(subject.folder)
    if result is None:
        return None
    tip = subject.changes.source_tip
    saw_other_branch = tip and tip != commit_of(subject.top, "HEAD")
    is_other_command = subject.project.check not in ("", result.command)
    return CheckState("stale" if saw_other_branch or is_other_command else result.status(), result)


def merge_risk(subject: Subject, state: CheckState | None) -> str:
    """What the user must confirm before a merge; empty if the check passed or there is none."""
    if not subject.project.check or (state and state.status == "passed"):
        return ""
    check = f"The check `{subject.project.check}`"
    if state is None:
        return f"{check} has not run."
    if state.status == "running":
        return f"{check} is still running."
    if state.status == "stale":
        return f"{check} is stale: it has not run on the files as they are now."
    return f"{check} failed: it {state.result.outcome}."


def failure_report(state: CheckState | None) -> str:
    """The message that asks the agent to mend a failure. Secrets in the output are masked."""
    from sessions_app.redaction.masker import Masker  # slow to import

    if state is None or not state.can_be_reported:
        raise Conflict("There is no failed check to send.")
    result, masker = state.result, Masker("redacted")
    masker.learn([result.command, result.output])
    tail = printable(masker.text(result.output)).strip()[-_REPORTED_CHARACTERS:]
    command = masker.text(result.command)
    parts = [f"The project's check `{command}` {result.outcome}. Please fix the cause."]
    if tail:
        parts += ["The end of its output:", "\n".join(f"    {line}" for line in tail.split("\n"))]
    return "\n\n".join(parts)
