"""A session's conversation with its agent: starting a process, running turns, and ending it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agents_app.process.agent_process import AgentFailure
from agents_app.profiles.registry import profile
from agents_app.runtime.agent import Agent
from agents_app.runtime.approvals import Approvals
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.ports import Ports
from agents_app.runtime.recorder import Recorder
from agents_app.runtime.requests import RequestBroker
from agents_app.runtime.transcripts import ANSWER_SECONDS
from agents_app.runtime.updates import usage_of
from sessions_app.core.entries import Kind
from sessions_app.core.errors import Unavailable
from sessions_app.core.injected_text import quote_context
from sessions_app.journal.schema import Attached, Released

_EARLY_STOPS = {
    "max_tokens": "The model reached its limit on tokens",
    "max_turn_requests": "The agent reached its limit on model requests in a turn",
    "refusal": "The model refused to go on",
}
_first_starts: dict[str, asyncio.Event] = {}  # by store; set when its first start has finished


@asynccontextmanager
async def _serialize_first_start(store: str) -> AsyncIterator[None]:
    """Two OpenCodes that create or upgrade their database at once make one of them crash."""
    is_first = store not in _first_starts
    finished = _first_starts.setdefault(store, asyncio.Event())
    if store and not is_first:
        await finished.wait()
    try:
        yield
    finally:
        finished.set()


class Conversation:
    def __init__(
        self, journal: JournalWriter, recorder: Recorder, ports: Ports, requests: RequestBroker
    ) -> None:
        self._ports = ports
        self._journal = journal
        self._state = journal.state
        self._recap = ""  # for the next prompt, if the agent has lost the conversation
        self._answered = False  # the turn is over, though it may not be in the transcript yet
        self.recorder = recorder
        self.approvals = Approvals(journal, requests)
        self.agent: Agent | None = None

    @property
    def disconnect_reason(self) -> str:
        """Why the agent exited or disconnected on its own; empty if it has not."""
        lost = self.agent and self.agent.lost
        return lost.result() if lost and lost.done() else ""

    @property
    def is_ready(self) -> bool:
        agent = self.agent
        if agent is None or self.disconnect_reason or not agent.session_id:
            return False
        return agent.settings == self._state.turn_settings

    async def attach(self) -> Agent:
        """Start a new agent process, and open, reload or fork the session in it."""
        await self.release()
        launch_profile = profile(self._state.opened.agent)
        agent = self.agent = self._ports.make_agent(
            launch_profile, self._state, self.recorder, self.approvals, self._ports.tools
        )
        await agent.prepare_workspace()
        async with _serialize_first_start(launch_profile.reader):
            await agent.launch()
            if self._state.native_id:
                await self._reopen(agent, self._state.native_id)
            elif self._state.opened.fork_of:
                await agent.open_fork(self._state.opened.fork_of)
            else:
                await agent.open_new()
        self._journal.append(Attached(native_id=agent.session_id, pid=agent.process.pid))
        return agent

    async def _reopen(self, agent: Agent, native_id: str) -> None:
        """Reload the session, or fall back to a new one that gets a summary of the old.

        The fallback is used only if the agent's store holds no work for the session. Otherwise the
        new session would replace a real transcript, so the failure is raised.
        """
        try:
            await agent.open_existing(native_id)
        except AgentFailure as failure:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    recap = await self._ports.transcripts.recap(self._journal.id)
            except (TimeoutError, Unavailable):
                raise failure from None
            if self.disconnect_reason or recap.has_stored_work or self._state.opened.native_id:
                raise
            await agent.open_new()
            if recap.text:
                self._recap = f"You are continuing an earlier session.\n\n{recap.text}"
                self.recorder.add_remark(
                    Kind.NOTICE, "The agent could not reload its context, and was given a summary"
                )

    async def take_turn(self) -> None:
        """Send the first queued message, and return when the turn is over."""
        assert self.agent
        await self.recorder.finish_turn()  # records text that the agent sent between turns
        await self.recorder.reconciler.wait()  # so that a stopped reply comes before this prompt
        if not self._state.queue or self.agent.settings != self._state.turn_settings:
            return
        message = self._state.queue[0]
        images = message.images if self.agent.accepts_images else []
        parts = (self._recap, message.context, *self._state.stopped_children.values())
        background = "\n\n".join(filter(None, parts))
        self._recap, self._answered = "", False
        self.recorder.begin(message, background)
        answer = await self.agent.prompt(quote_context(background, message.text), images)
        self._answered = True
        early_stop = _EARLY_STOPS.get(str(answer.get("stopReason")), "")
        stored_error = await self.recorder.finish_turn(usage_of(answer), early_stop)
        if message.images and not images:
            self.recorder.add_remark(
                Kind.NOTICE, "This agent takes no images, and got the text alone"
            )
        if stored_error:
            raise AgentFailure(stored_error[:2000])
        if early_stop:
            self.recorder.add_remark(Kind.ERROR, early_stop)

    async def stop_turn(self) -> None:
        """Stop the turn. Keep the process, unless it is still starting or ignores the cancel."""
        if self.agent and self._state.pid and await self.agent.stop_turn():
            self.recorder.stop_turn(cut=not self._answered, agent_running=True)
        else:
            await self.close()

    async def close(self, keep_stderr: bool = False) -> str:
        """Stop the turn, end the process, and report what exited."""
        if self.agent:
            await self.agent.stop_turn()
        report = await self.release(keep_stderr)
        self.recorder.stop_turn(cut=not self._answered, agent_running=False)
        return report

    async def release(self, keep_stderr: bool = False) -> str:
        agent, report = self.agent, ""
        if agent:
            report = await agent.end()
        if agent or self._state.pid:
            self.recorder.flush()  # text that its subagents were still streaming
            self.agent = None
            self._journal.append(Released(stderr=agent.stderr if agent and keep_stderr else ""))
        return report
