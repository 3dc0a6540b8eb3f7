"""One driven session: its place in the tree, its actions, and the loop that serves its queue.

An action holds the session's lock, and so does the loop whenever it ends the session itself.
Locks are only ever taken from ancestor to descendant.
"""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from agents_app import indexed, lifecycle
from agents_app.agent_process import AgentFailure
from agents_app.background import spawn, stop
from agents_app.config import last_sound
from agents_app.conversation import Conversation
from agents_app.delegation import outcomes
from agents_app.journal import Journal
from agents_app.recorder import Recorder
from sessions_app.errors import Conflict, NotFound, Refusal
from sessions_app.stores.journal import schema
from sessions_app.stores.journal.schema import Message, Queued, Reason, Withdrawn

if TYPE_CHECKING:
    from agents_app.supervisor import Supervisor

logger = logging.getLogger(__name__)
_WRAP_UP_SECONDS = 20  # for the rest of a turn, once the agent has named its result
_WHOLE_SUBTREE: tuple[Reason | None, ...] = (None, "cancelled", "max_turns", "max_time")


class Runner:
    def __init__(self, supervisor: "Supervisor", journal: Journal, parent: "Runner | None") -> None:
        self._supervisor = supervisor
        self.journal = journal
        self.id = journal.id
        self.state = journal.state
        self.parent = parent
        self.lock = asyncio.Lock()
        self._stirred = asyncio.Event()
        self.conversation = Conversation(journal, Recorder(journal, self._stirred.set))
        self._loop: asyncio.Task[None] | None = None
        self._deadlines: dict[str, asyncio.TimerHandle] = {}
        self._awaited: dict[asyncio.Event, str] = {}  # the children that tool calls wait for
        self._wants_agent = False  # even with nothing to send
        self._ending_subtree = False

    @property
    def ancestors(self) -> list["Runner"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    def open_descendants(self) -> Iterator["Runner"]:
        return (each for each in self._supervisor.open if self in each.ancestors)

    def open_children(self) -> list["Runner"]:
        return [each for each in self._supervisor.open if each.parent is self]

    def require_no_ending(self) -> None:
        if self._is_ending() or self._supervisor.stopping:
            raise Conflict("This session, or one above it, is being ended")

    def _is_ending(self) -> bool:
        return any(each._ending_subtree for each in (self, *self.ancestors))

    def run(self, *, with_agent: bool = False) -> None:
        """Look after the session, which is open, until it ends."""
        self._supervisor.open.add(self)
        self._wants_agent = with_agent
        self._stirred.set()
        if self._loop is None or self._loop.done():
            self._loop = spawn(self._live())

    def enqueue(self, message: Message) -> None:
        limit = last_sound().limits.queued_messages
        if len(self.state.queue) >= limit:
            raise Conflict(f"{limit} messages are queued already (limits.queued_messages)")
        self.journal.require(Queued(message=message))
        self._stirred.set()

    def withdraw(self, message_id: str) -> None:
        if all(each.id != message_id for each in self.state.queue):
            raise NotFound(f"No message {message_id!r} is queued; it may have been sent already")
        self.journal.require(Withdrawn(message_id=message_id))

    def reopen(self, *queued: Queued, with_agent: bool = True) -> None:
        """Hold the lock."""
        self.require_no_ending()
        self.journal.require(lifecycle.move(self.state, "resume", "Resumed"), *queued)
        self.run(with_agent=with_agent)

    async def pause(self) -> None:
        async with self.lock:
            if self.state.phase == "paused":
                return
            lifecycle.require(self.state, "pause")
            await stop(self._loop)
            self._stop_waiting()
            await self.conversation.stop_turn()
            self._move("pause", "Paused by you")
            self.run()

    async def complete(self, evidence: str = "Completed by you") -> None:
        async with self.lock:
            lifecycle.require(self.state, "complete")
            await self._end(None, evidence)

    async def end(self, reason: Reason | None, evidence: str) -> None:
        """Abort it for a reason, or complete it for none; unless it has ended."""
        async with self.lock:
            if not self.state.ended:
                await self._end(reason, evidence)

    async def interrupt(self, evidence: str) -> None:
        """The server is going, or has gone. A paused session or dormant chat loses nothing."""
        async with self.lock:
            state = self.state
            dormant = state.phase == "idle" and not state.pid and state.opened.kind == "chat"
            if state.phase == "paused" or dormant:
                await stop(self._loop)
                await self.conversation.close()
            elif not state.ended:
                await self._end("interrupted", evidence)

    def conclude(self, result: str) -> None:
        """The agent has named its result; the session completes when its turn does."""
        self.journal.append(schema.Concluded(result=result))
        self._set_deadline("wrap up", _WRAP_UP_SECONDS, None, "It called complete_task")
        self._stirred.set()

    async def await_child(self, child: "Runner", seconds: float) -> None:
        """For a tool call: wait until a descendant ends, or this session's turn does."""
        if not child.state.ended:
            over = asyncio.Event()
            self._awaited[over] = child.id
            try:
                with self._supervisor.slots.lent(self.id), suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), seconds)
            finally:
                self._awaited.pop(over, None)
        if child.state.ended:
            for message in [each for each in self.state.queue if each.sender == child.id]:
                self.journal.append(Withdrawn(message_id=message.id))

    async def _live(self) -> None:
        while not self.state.ended:
            self._stirred.clear()
            try:
                await (self._work() if self._has_work() else self._rest())
            except Refusal as error:
                await self.end("error", str(error))
            except Exception as error:
                logger.exception("Session %s failed", self.id)
                await self.end("error", f"Sessionyard failed: {error!r}")

    def _has_work(self) -> bool:
        state = self.state
        if state.phase == "paused" or state.concluded or lifecycle.is_out_of_turns(state):
            return False
        return bool(state.queue) or self._wants_agent

    async def _work(self) -> None:
        await self._take_slot()
        if minutes := self.state.settings.max_time_minutes:
            evidence = f"It reached max_time_minutes ({minutes:g})"
            self._set_deadline("max_time", minutes * 60, "max_time", evidence)
        if not self.conversation.is_ready:
            self._move("start", "Starting the agent")
            agent = await self.conversation.attach()
            if agent.lost:
                agent.lost.add_done_callback(lambda _: self._stirred.set())
        self._wants_agent = False
        if self.state.queue:
            self._move("work", f"Process {self.state.pid} is alive")
            await self.conversation.take_turn()
            self._stop_waiting()

    async def _take_slot(self) -> None:
        limit = last_sound().limits.working_sessions
        granted = self._supervisor.slots.claim(self.id, [each.id for each in self.ancestors], limit)
        if not granted.is_set():
            self._move("wait", f"Waiting its turn: the limit on working sessions is {limit}")
            await granted.wait()

    async def _rest(self) -> None:
        async with self.lock:
            if self._stirred.is_set():
                return
            await self._notice_loss()
            if self.state.phase != "paused":
                await self._end_or_idle()
        if self.state.ended:
            return
        self._supervisor.slots.release(self.id)
        seconds = last_sound().limits.idle_minutes * 60 if self.conversation.agent else None
        try:
            async with asyncio.timeout(seconds):
                await self._stirred.wait()
        except TimeoutError:
            await self._give_up_process()

    async def _give_up_process(self) -> None:
        async with self.lock:
            await self.conversation.close()
            pending = self.state.queue or self.open_children() or lifecycle.stays_open(self.state)
            if self.state.phase == "idle" and not pending:
                await self._end(None, "It was idle for too long")

    async def _notice_loss(self) -> None:
        agent, loss = self.conversation.agent, self.conversation.loss
        if agent and loss:
            needed = not lifecycle.is_done(self.state, len(self.open_children()))
            if needed and agent.process.exit_code != 0 and self.state.phase != "paused":
                raise AgentFailure(loss)
            await self.conversation.close()

    async def _end_or_idle(self) -> None:
        state, children = self.state, len(self.open_children())
        if lifecycle.is_done(state, children):
            await self._end(None, "It called complete_task" if state.concluded else "")
        elif lifecycle.is_out_of_turns(state):
            await self._end("max_turns", f"It reached max_turns ({state.settings.max_turns})")
        elif not (state.queue or state.requests):
            waits = "Waiting for its subagents" if children or state.subagents else ""
            process = f"Process {state.pid} is alive" if state.pid else "It has no process"
            self._move("rest", waits or process)

    async def _end(self, reason: Reason | None, evidence: str) -> None:
        self._ending_subtree = reason in _WHOLE_SUBTREE
        try:
            await stop(self._loop)
            below = list(self.open_descendants()) if self._ending_subtree else []
            report, _ = await asyncio.gather(
                self.conversation.close(keep_stderr=reason == "error"),
                asyncio.gather(*(each._end_with_ancestor(reason is None) for each in below)),
            )
            if self.state.opened.reader and self.state.native_id:
                with suppress(*indexed.FAILURES):  # for what the agent wrote as it exited
                    await indexed.current(self.id, store=True)
        finally:
            self._ending_subtree = False
        if reason == "error":
            self.conversation.recorder.report(evidence)
        if reason == "cancelled" or report.startswith("Could not"):
            evidence = f"{evidence} {report}".strip()
        self._wind_up()
        self._move("abort" if reason else "complete", evidence or "Its last turn ended", reason)
        for ancestor in self.ancestors:
            ancestor._hear_from(self)

    async def _end_with_ancestor(self, completed: bool) -> None:
        if completed and self.state.phase == "idle":
            await self.end(None, "Completed with a session above it")
        else:
            await self.end("cancelled", "Cancelled with a session above it.")

    def _wind_up(self) -> None:
        self._stop_waiting()
        while self._deadlines:
            self._deadlines.popitem()[1].cancel()
        self._supervisor.slots.release(self.id)
        self._supervisor.open.discard(self)

    def _hear_from(self, ended: "Runner") -> None:
        """Hand a result to the tool calls that wait for it, or else queue it as a message."""
        calls = [over for over, child_id in self._awaited.items() if child_id == ended.id]
        for over in calls:
            over.set()
        if ended.parent is not self or self._is_ending() or self._supervisor.stopping:
            return
        if not calls and self.state.phase != "completed":
            text = outcomes.message(ended.state)
            self.journal.append(Queued(message=new_message(text, sender=ended.id)))
        self._stirred.set()

    def _stop_waiting(self) -> None:
        """Not every agent tells a tool that its call was cancelled."""
        while self._awaited:
            self._awaited.popitem()[0].set()

    def _set_deadline(self, name: str, seconds: float, reason: Reason | None, why: str) -> None:
        if name not in self._deadlines:
            self._deadlines[name] = asyncio.get_running_loop().call_later(
                seconds, lambda: spawn(self.end(reason, why))
            )

    def _move(self, trigger: str, evidence: str, reason: Reason | None = None) -> None:
        move = lifecycle.move(self.state, trigger, evidence, reason)
        if (move.phase, move.evidence) != (self.state.phase, self.state.evidence):
            self.journal.append(move)
            if self.state.ended or move.phase in ("idle", "paused"):
                self._supervisor.keeper.save(self.id)


def new_message(text: str, sender: str = schema.USER) -> Message:
    return Message(id=secrets.token_hex(6), text=text, sender=sender)
