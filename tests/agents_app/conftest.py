import pytest

from tests.support.repositories import make_repository


@pytest.fixture
def repository(yard, scripted):
    """Where the scripted agent's sessions start."""
    scripted.project = make_repository(yard.home / "code" / "shop")
    return scripted.project
