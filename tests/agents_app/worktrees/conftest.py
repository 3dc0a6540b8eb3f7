import asyncio
import os
import uuid

import pytest

from agents_app.worktrees.config import ProjectConfig
from agents_app.worktrees.create import prepare
from agents_app.worktrees.planning import plan
from tests.support.repositories import install_gh, make_repository


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "code" / "shop")


@pytest.fixture
def make_ready():
    def run(workspace, **project):
        projects = {workspace.project_path: ProjectConfig(**project)}
        return asyncio.run(prepare(workspace, projects, os.environ))

    return run


@pytest.fixture
def new_task(repository, make_ready):
    """Gives a ready worktree of the repository."""

    def create(title="Fix it", base=None, **project):
        workspace = plan(str(repository), uuid.uuid4().hex[:20], title, worktree=True, base=base)
        make_ready(workspace, **project)
        return workspace.own_worktree()

    return create


@pytest.fixture
def pull_requests(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'gh'}{os.pathsep}{os.environ['PATH']}")
    return install_gh(tmp_path / "gh")
