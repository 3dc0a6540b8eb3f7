import asyncio

from agents_app.journal import Journal
from agents_app.supervisor import Supervisor
from sessions_app.stores.journal.schema import Opened
from sessions_app.stores.journal.state import begin


def test_two_resumes_of_a_terminal_session_get_one_runner():
    opened = Opened(id="one", agent="codex", kind="session", title="", workspace={})

    async def take_over_while_another_request_looks():
        supervisor = Supervisor()
        looking = asyncio.create_task(supervisor.load("one"))
        await asyncio.sleep(0)
        return supervisor.add(Journal(begin(opened))), await looking

    first, second = asyncio.run(take_over_while_another_request_looks())
    assert second is first
