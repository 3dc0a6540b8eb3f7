import pytest

from tests.support.bundles import export, shop_session


@pytest.fixture
def shop(yard, indexed):
    root = shop_session(yard.home)
    indexed()
    return root


@pytest.fixture
def out(yard):
    return yard.folder / "out"


@pytest.fixture
def top(shop, out):
    """The top folder of the shop session's bundle, which lies in `out`."""
    return export(shop, out)
