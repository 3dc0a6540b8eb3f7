"""Creates a planned worktree, or recreates one that was removed."""

import asyncio
import glob
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agents_app.worktrees.branches import base_tip
from agents_app.worktrees.config import ProjectConfig, config_of
from agents_app.worktrees.hooks import ignored_hook_files
from agents_app.worktrees.planning import Workspace, Worktree
from sessions_app.core.errors import Conflict
from sessions_app.core.git import branch_tip, git, repository_lock

OUTPUT_TAIL = 4000


async def prepare(
    workspace: Workspace, projects: Mapping[str, ProjectConfig], environment: Mapping[str, str]
) -> bool:
    """Make the workspace ready for an agent. False if it already was.

    The set-up command runs with `environment`, and is killed if this is cancelled.
    """
    worktree, cwd = workspace.own_worktree(), Path(workspace.cwd)
    if worktree is None:
        if not cwd.is_dir():
            raise Conflict(f"The session's directory {cwd} no longer exists")
        return False
    if worktree.exists() and not worktree.setup_marker.exists():
        cwd.mkdir(parents=True, exist_ok=True)
        return False
    top, repository = worktree.top, worktree.repository
    project = config_of(repository, projects)
    try:
        await asyncio.to_thread(_check_out, worktree)
        cwd.mkdir(parents=True, exist_ok=True)  # the base may have no file in it
        # With the hooks, the agent's own commits obey them as they would in the main checkout.
        hooks = map(glob.escape, await asyncio.to_thread(ignored_hook_files, repository))
        await asyncio.to_thread(_copy_in, [*hooks, *project.copy_files], repository, top)
        if project.setup:
            await _run_setup(project, top, {**environment, "SESSIONYARD_PROJECT": str(repository)})
        worktree.setup_marker.unlink(missing_ok=True)
    except OSError as error:
        raise Conflict(f"Could not create the worktree {top}: {error}") from None
    return True


def _check_out(worktree: Worktree) -> None:
    repository, branch = worktree.repository, worktree.branch
    if not repository.is_dir():
        raise Conflict(f"The repository {repository} no longer exists")
    worktree.top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    worktree.setup_marker.touch()
    with repository_lock(repository):
        if worktree.exists():
            return
        worktree.forget()
        if branch_tip(repository, branch) is None:
            # After a merge and a clean-up, the task's earlier work is on its base.
            git(repository, "branch", "--no-track", "--", branch, base_tip(worktree))
        git(repository, "worktree", "add", "--quiet", "--", str(worktree.top), branch)


def _copy_in(patterns: list[str], repository: Path, top: Path) -> None:
    for pattern in patterns:
        for source in repository.glob(pattern):
            relative = source.relative_to(repository)
            if ".git" in relative.parts:
                continue
            target = top / relative
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, dirs_exist_ok=True, ignore_dangling_symlinks=True)
            elif not target.is_symlink():
                shutil.copy2(source, target)


async def _run_setup(project: ProjectConfig, top: Path, environment: Mapping[str, str]) -> None:
    # A file, since a pipe would stay open in whatever the command leaves in the background.
    with tempfile.TemporaryFile() as log:
        process = await asyncio.create_subprocess_shell(
            project.setup,
            cwd=top,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            code = await asyncio.wait_for(process.wait(), project.setup_timeout_minutes * 60)
            failure = f"exited with {code}" if code else ""
        except TimeoutError:
            failure = f"ran for more than {project.setup_timeout_minutes:g} minutes"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if failure:
            log.seek(max(0, log.seek(0, os.SEEK_END) - OUTPUT_TAIL))
            tail = log.read().decode(errors="replace")
            raise Conflict(f"The set-up command `{project.setup}` {failure}.\n{tail}".strip())
