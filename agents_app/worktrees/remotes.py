"""Where a task is pushed, what a push would publish, and how gh should name its branches."""

import re

from agents_app.worktrees.branches import base_tip, local_base
from agents_app.worktrees.planning import Worktree
from sessions_app.core.git import git, list_commits, query

_GH_REMOTE_ORDER = ("upstream", "github", "origin")  # how gh picks the repository to ask
_OWNER = re.compile(r"[:/]([^:/]+)/[^/]+/?$")


def push_remote(worktree: Worktree) -> str | None:
    remotes = _remotes(worktree)
    keys = (f"branch.{worktree.branch}.pushRemote", "remote.pushDefault")
    preferred = [_setting(worktree, key) for key in keys]
    return next((name for name in (*preferred, "origin", *remotes) if name in remotes), None)


def unpushed_base_commits(worktree: Worktree, tip: str, ask_remote: str | None = None) -> list[str]:
    """The base's commits that no remote has, and that pushing `tip` would publish with the task's.

    It goes by the last fetch, and also by the present branches of the remote `ask_remote`.
    """
    repository = worktree.repository
    fork = query(repository, "merge-base", base_tip(worktree), tip) or worktree.base_commit
    unpushed = list_commits(repository, fork, "--not", "--remotes")
    if not (unpushed and ask_remote):
        return unpushed
    heads = git(repository, "ls-remote", "--heads", "--", ask_remote).split()[::2]
    return list_commits(repository, "--ignore-missing", fork, "--not", "--remotes", *heads)


def pull_request_head(worktree: Worktree, remote: str) -> str:
    """The branch, as OWNER:BRANCH if it is pushed to a fork of the repository that gh will ask."""
    owner = _owner(worktree, remote, "pushurl", "url")
    is_fork = owner and owner.lower() != _target_owner(worktree).lower()
    return f"{owner}:{worktree.branch}" if is_fork else worktree.branch


def pull_request_base(worktree: Worktree) -> str | None:
    """The base's name on the remote; None if the task began at a bare commit."""
    if worktree.base == worktree.base_commit:
        return None
    remote, _, branch = worktree.base.partition("/")
    return local_base(worktree) or (branch if remote in _remotes(worktree) else worktree.base)


def _target_owner(worktree: Worktree) -> str:
    remotes = _remotes(worktree)
    ranked = [name for name in (*_GH_REMOTE_ORDER, *remotes) if name in remotes]
    for name in ranked:
        # `gh repo set-default` leaves "base" on a remote, or OWNER/NAME if no remote has it.
        if chosen := _setting(worktree, f"remote.{name}.gh-resolved"):
            return chosen.split("/")[-2] if "/" in chosen else _owner(worktree, name, "url")
    return _owner(worktree, ranked[0], "url")


def _owner(worktree: Worktree, remote: str, *keys: str) -> str:
    url = next(filter(None, (_setting(worktree, f"remote.{remote}.{key}") for key in keys)), "")
    return match[1] if (match := _OWNER.search(url)) else ""


def _remotes(worktree: Worktree) -> list[str]:
    return (query(worktree.repository, "remote") or "").split()


def _setting(worktree: Worktree, key: str) -> str | None:
    return query(worktree.repository, "config", "--get", key)
