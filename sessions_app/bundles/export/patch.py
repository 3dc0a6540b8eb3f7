"""PATCH.diff, from a task's worktree where it still has one, else from the recorded edits."""

import filecmp
import json
import os
from collections.abc import Iterator
from pathlib import Path

from sessions_app.bundles.export.spool import Spool
from sessions_app.bundles.export.totals import SessionTotals, applied, relative_path
from sessions_app.core import paths
from sessions_app.core.entries import FileEdit
from sessions_app.core.programs import CommandFailed, output, run
from sessions_app.models import Session

MAX_GIT_BYTES = 16 * 2**20
_MAX_NEW_FILES = 500
_GIT_SECONDS = 60
_DIFF = (
    "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/",
)  # fmt: skip
_RECORDED = (
    "The edits that the transcript records, in order. Changes made by shell commands are missing,\n"
    "and a hunk has line numbers and context only where the agent recorded them.\n\n"
)


def recorded_patch(totals: SessionTotals, spool: Spool) -> Iterator[str]:
    yield _RECORDED
    for event in spool.editing_calls(totals.session_id):
        if not event.copied:
            answer = spool.answer(totals.session_id, event)
            for change in applied(event, answer):
                path = relative_path(change.path, totals.description.cwd)
                yield _file_patch(change, path, existed=bool(answer and answer.overwrote))


def _file_patch(change: FileEdit, path: str, existed: bool) -> str:
    def side(prefix: str, absent: bool) -> str:
        name = f"{prefix}/{path.lstrip('/')}"
        quoted = name if name.isprintable() else json.dumps(name, ensure_ascii=False)
        return "/dev/null" if absent else quoted

    old, new = (
        side("a", change.action == "create" and not existed),
        side("b", change.action == "delete"),
    )
    return "\n".join([f"--- {old}", f"+++ {new}", *change.diff_lines(), ""])


class WorktreePatch:
    """A task's own worktree. Looking at it writes nothing to the repository."""

    def __init__(self, session: Session) -> None:
        self._folder, self._repository = Path(session.cwd), Path(session.project_path)
        self._base = str(session.base_commit)
        self._folder = Path(self._git("rev-parse", "--show-toplevel").rstrip("\n"))
        self.head_commit = self._git("rev-parse", "HEAD").strip()

    @classmethod
    def of(cls, session: Session) -> "WorktreePatch | None":
        is_task = session.driven is not None and session.base_commit
        shared = session.parent is not None and session.parent.cwd == session.cwd
        if not is_task or shared or not Path(session.cwd).is_relative_to(paths.worktrees()):
            return None
        try:
            return cls(session)
        except CommandFailed:
            return None

    def patch(self) -> str | None:
        """All that differs from the base commit, committed or not; None if git cannot tell."""
        try:
            untracked = self._git("ls-files", "-z", "--others", "--exclude-standard").split("\0")
            new = [name for name in untracked if name and self._is_work(name)]
            sizes = sum((self._folder / name).stat().st_size for name in new)
            if len(new) > _MAX_NEW_FILES or sizes > MAX_GIT_BYTES:
                return None
            patch = self._git(*_DIFF, "--end-of-options", self._base, "--") + "".join(
                self._git(*_DIFF, "--no-index", "--", os.devnull, name) for name in new
            )
        except (CommandFailed, OSError):
            return None
        return patch if len(patch) <= MAX_GIT_BYTES else None

    def _is_work(self, name: str) -> bool:
        """A file that was copied in from the project, such as .env, is not."""
        file, original = self._folder / name, self._repository / name
        return file.is_file() and not (original.is_file() and filecmp.cmp(file, original, False))

    def _git(self, *arguments: str) -> str:
        command = ("git", "-c", "core.fsmonitor=false", *arguments)
        done = run(self._folder, *command, timeout=_GIT_SECONDS)
        return done.stdout if done.returncode <= 1 else output(done)  # 1: two files differ
