"""Making a planned worktree, or making it again after it was removed."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agents_app.worktrees.config import ProjectConfig, config_of
from agents_app.worktrees.git import ask, branch_tip, git, repository_lock
from agents_app.worktrees.planning import Workspace
from sessions_app.errors import Conflict

OUTPUT_TAIL = 4000


async def prepare(
    workspace: Workspace, projects: Mapping[str, ProjectConfig], environment: Mapping[str, str]
) -> bool:
    """Make the workspace ready for an agent. False if it already was.

    The set-up command runs with `environment`, and is killed if this is cancelled.
    """
    if workspace.worktree is None:
        if not Path(workspace.cwd).is_dir():
            raise Conflict(f"The session's directory {workspace.cwd} no longer exists")
        return False
    top, repository = Path(workspace.worktree), Path(workspace.project_path)
    if worktree_exists(workspace) and not unfinished_mark(top).exists():
        Path(workspace.cwd).mkdir(parents=True, exist_ok=True)
        return False
    project = config_of(repository, projects)
    try:
        await asyncio.to_thread(_check_out, workspace, top)
        await asyncio.to_thread(_copy_in, project.copy_files, repository, top)
        if project.setup:
            await _run_setup(project, top, {**environment, "SESSIONYARD_PROJECT": str(repository)})
        unfinished_mark(top).unlink()
    except OSError as error:
        raise Conflict(f"Could not make the worktree {top}: {error}") from None
    return True


def worktree_exists(workspace: Workspace) -> bool:
    return workspace.worktree is not None and Path(workspace.worktree, ".git").exists()


def unfinished_mark(top: Path) -> Path:
    """While this empty file exists, the worktree's set-up has yet to succeed."""
    return top.with_name(f"{top.name}.unfinished")


def _check_out(workspace: Workspace, top: Path) -> None:
    assert workspace.branch and workspace.base and workspace.base_commit
    repository = workspace.project_path
    if not Path(repository).is_dir():
        raise Conflict(f"The repository {repository} no longer exists")
    top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    unfinished_mark(top).touch()
    with repository_lock(repository):
        if not worktree_exists(workspace):
            # Not `prune`, which would also forget the user's own worktrees on unmounted disks.
            ask(repository, "worktree", "remove", "--", str(top))
            if branch_tip(repository, workspace.branch) is None:
                # After a merge and a clean-up, the task's earlier work is on its base.
                start = branch_tip(repository, workspace.base) or workspace.base_commit
                git(repository, "branch", "--no-track", "--", workspace.branch, start)
            git(repository, "worktree", "add", "--quiet", "--", str(top), workspace.branch)
    Path(workspace.cwd).mkdir(parents=True, exist_ok=True)  # git has no empty directories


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
