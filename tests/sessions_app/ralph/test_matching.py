import pytest

from sessions_app.ralph.lists import list_at
from sessions_app.ralph.matching import link_sessions
from tests.support.ralph import PROMPT, at, iteration, worked, write_list


@pytest.fixture
def project(yard):
    return yard.folder / "shop"


@pytest.fixture
def matched(project, indexed):
    def native_ids(*iterations):
        path = write_list(project, *iterations)
        indexed()
        return [link.session and link.session.native_id for link in link_sessions(list_at(path))]

    return native_ids


def test_each_placeholder_gets_the_session_that_ended_just_before_it(yard, project, matched):
    first, second = worked(yard, project), worked(yard, project, started=4)
    listed = iteration(1, ended=1), iteration(2, ended=3.9), iteration(1, ended=5)
    assert matched(*listed) == [first.id, None, second.id]


def test_a_session_that_the_list_names_is_not_guessed_again(yard, project, matched):
    session = worked(yard, project)
    assert matched(iteration(1), iteration(2, session.id)) == [None, session.id]


def test_an_id_counts_only_under_its_own_agent(yard, project, matched):
    session = worked(yard, project)
    listed = iteration(1, session.id, agent="opencode"), iteration(2, session.id)
    assert matched(*listed) == [None, session.id]


def test_another_directory_prompt_time_or_agent_is_no_match(yard, project, matched):
    worked(yard, yard.folder / "elsewhere")
    worked(yard, project, prompt=f"{PROMPT} And more.")
    worked(yard, project, started=-120)
    worked(yard, project, started=10)
    assert matched(iteration(1), iteration(2, ended=11, agent="opencode")) == [None, None]


def test_a_real_id_that_is_missing_is_never_guessed(yard, project, matched):
    worked(yard, project)
    assert matched(iteration(1, "7c0e5b1a")) == [None]


def test_filled_in_models_and_added_quotes_still_match(yard, project, matched):
    session = worked(yard, project, prompt='"Plan with opus,\nsearch with \\"haiku\\"."')
    template = 'Plan with {smart},\r\nsearch with "{fast}".\n'
    assert matched(iteration(1, "step-1769-ab12", prompt=template)) == [session.id]


def test_a_session_that_was_resumed_later_still_matches(yard, project, matched):
    session = worked(yard, project)
    session.clock = at(600).timestamp()
    session.prompt("One more thing").reply("Done.")
    assert matched(iteration(1, ended=1), iteration(2, ended=300)) == [session.id, None]
