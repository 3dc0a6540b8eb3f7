import pytest

from sessions_app.models import IndexSetting, Session
from sessions_app.readers import registry
from sessions_app.search import find
from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT


@pytest.fixture
def upgrade(indexed, monkeypatch):
    """Index with a new version of Claude Code's reader, and return the number of stale rows."""

    def index_again():
        reader = type(registry.reader("claude-code"))
        monkeypatch.setattr(reader, "version", reader.version + 1)
        indexed()
        setting = IndexSetting.objects.filter(name="stale_search_rows").first()
        return setting.value["value"] if setting else 0

    return index_again


def test_a_lone_readers_new_version_leaves_no_stale_rows(yard, indexed, upgrade):
    Transcript(yard.home).prompt("Zucchetto")
    indexed()
    assert (upgrade(), len(find("zucchetto").hits)) == (0, 1)


def test_stale_rows_match_nothing_and_do_not_pile_up(yard, indexed, upgrade):
    yard.copy_home(next((CHECKOUT / "tests/fixtures/cases").glob("pi*/**/home")))
    session = Transcript(yard.home).prompt("Zucchetto")
    for _ in range(999):
        session.reply("More")
    indexed()
    others = Session.objects.filter(agent="pi").values_list("id", "epoch")
    before = list(others.all())

    assert (upgrade(), len(find("zucchetto").hits)) == (1000, 1)
    assert before and list(others.all()) == before
    assert [upgrade(), upgrade()] == [2000, 0]
    assert len(find("zucchetto").hits) == 1
