"""Asks the user a driven session's requests, and records them and their answers in the journal."""

import asyncio

from agents_app.runtime import lifecycle
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.requests import Decision, RequestBroker
from sessions_app.journal.schema import Answered, Asked, Phase, Trigger, UserRequest


class Approvals:
    def __init__(self, journal: JournalWriter, broker: RequestBroker) -> None:
        self._journal, self._broker = journal, broker
        self.accepting = True  # false while a turn is being stopped

    async def ask(self, request: UserRequest) -> Decision:
        """Wait for the user's answer. The decision is empty if the request was withdrawn."""
        state = self._journal.state
        if not self.accepting or lifecycle.why_not(state.phase.status, Trigger.ASK):
            return Decision()
        decided = asyncio.Future[Decision]()

        def on_close(decision: Decision) -> None:
            if not decided.done():
                decided.set_result(decision)
            self._record_answer(request.id, decision)

        self._broker.add(self._journal.id, request, on_close)
        self._journal.append(Asked(request=request))
        self._journal.append(lifecycle.move(state, Trigger.ASK, "The agent waits for your answer"))
        try:
            return await decided
        finally:
            self._broker.withdraw(self._journal.id, request.id)  # in case the agent cancelled it

    def withdraw_all(self) -> None:
        self._broker.withdraw_all(self._journal.id)

    def _record_answer(self, request_id: str, decision: Decision) -> None:
        state = self._journal.state
        self._journal.append(Answered(request_id=request_id, option_id=decision.option_id))
        if state.phase is not Phase.NEEDS_YOU or self._broker.pending(self._journal.id):
            return
        if state.pid is None:
            self._journal.append(lifecycle.move(state, Trigger.START, "Starting the agent"))
        else:
            trigger = Trigger.WORK if state.in_turn else Trigger.REST
            self._journal.append(lifecycle.move(state, trigger, f"Process {state.pid} is alive"))
