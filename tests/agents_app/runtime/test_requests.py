import asyncio

import pytest

from agents_app.inputs import AnswerInput
from agents_app.runtime.requests import Decision, RequestBroker
from sessions_app.core.errors import Conflict, UserError
from sessions_app.journal.schema import Option, UserRequest

YES = AnswerInput(option_id="yes")


@pytest.fixture
def closed():
    return {"one": [], "two": []}


@pytest.fixture
def broker(closed):
    """Two sessions, each with a request of the same id."""
    broker = RequestBroker()
    for session_id, decisions in closed.items():
        request = UserRequest(id="r", title="Run", options=[Option("yes", "allow_once", "Yes")])
        broker.add(session_id, request, decisions.append)
    return broker


def test_an_answer_reaches_only_its_own_session(broker, closed):
    asyncio.run(broker.answer("two", "r", YES))

    assert closed == {"one": [], "two": [Decision("yes")]}
    assert (len(broker.pending("one")), broker.pending("two")) == (1, [])


def test_the_first_answer_wins(broker, closed):
    asyncio.run(broker.answer("one", "r", YES))
    broker.withdraw_all("one")

    with pytest.raises(Conflict, match="not waiting"):
        asyncio.run(broker.answer("one", "r", YES))
    assert closed["one"] == [Decision("yes")]


def test_a_withdrawn_request_closes_without_an_option(broker, closed):
    broker.withdraw_all("one")

    assert closed == {"one": [Decision()], "two": []}


def test_an_unknown_option_leaves_the_request_open(broker):
    with pytest.raises(UserError, match="the choices are yes"):
        asyncio.run(broker.answer("one", "r", AnswerInput(option_id="always")))

    assert len(broker.pending("one")) == 1


def test_a_request_stays_open_if_its_answer_is_not_delivered_and_takes_one_at_a_time(broker):
    async def deliver(decision):
        with pytest.raises(Conflict, match="not waiting"):
            await broker.answer("terminal", "r", YES)
        raise Conflict("The screen has changed")

    broker.add("terminal", broker.get("one", "r"), print, deliver)

    with pytest.raises(Conflict, match="screen has changed"):
        asyncio.run(broker.answer("terminal", "r", YES))
    assert broker.get("terminal", "r").title == "Run"
