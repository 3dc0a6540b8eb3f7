"""One driven session: its place in the tree, its actions, and the loop that serves its queue.

An action holds the session's lock, and so does the loop whenever it ends the session itself.
Locks are only ever taken from ancestor to descendant.
"""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from agents_app.background import spawn, stop
from agents_app.config import last_valid_config
from agents_app.process.agent_process import AgentFailure
from agents_app.profiles.registry import profile
from agents_app.runtime import lifecycle, outcomes
from agents_app.runtime.conversation import Conversation
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.ports import Ports
from agents_app.runtime.recorder import Recorder
from agents_app.runtime.requests import RequestBroker
from agents_app.runtime.session_settings import within_parent
from agents_app.runtime.slots import Slots
from sessions_app.core import clock
from sessions_app.core.entries import Kind
from sessions_app.core.errors import Conflict, NotFound, UserError
from sessions_app.core.status import Reason
from sessions_app.journal import schema
from sessions_app.journal.schema import Phase, Queued, QueuedMessage, Settings, Trigger, Withdrawn

logger = logging.getLogger(__name__)
_COMPLETE_TASK_GRACE_SECONDS = 20  # for the turn to end after `complete_task`
# A session that ends for any other reason ends its descendants too.
_CHILDREN_SURVIVE = (Reason.ERROR, Reason.INTERRUPTED)


class Registry(Protocol):
    """What the runners of one server share."""

    ports: Ports
    slots: Slots
    requests: RequestBroker
    open: set["Runner"]

    @property
    def stopping(self) -> bool: ...


class Runner:
    def __init__(self, registry: Registry, journal: JournalWriter, parent: "Runner | None") -> None:
        self._registry, self._ports = registry, registry.ports
        self.journal = journal
        self.id = journal.id
        self.state = journal.state
        self.parent = parent
        self.lock = asyncio.Lock()
        self._wakeup = asyncio.Event()
        self.recorder = Recorder(journal, self._ports.transcripts, self._on_transcript_change)
        self.conversation = Conversation(journal, self.recorder, self._ports, registry.requests)
        self._loop_task: asyncio.Task[None] | None = None
        self._time_limit_timer: asyncio.TimerHandle | None = None
        self._completion_timer: asyncio.TimerHandle | None = None
        self._waiting_calls: dict[asyncio.Event, str] = {}  # the child that each one waits for
        self._start_agent = False  # even if no message is queued
        self._ending_subtree = False

    @property
    def ancestors(self) -> list["Runner"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    def open_descendants(self) -> Iterator["Runner"]:
        return (each for each in self._registry.open if self in each.ancestors)

    def open_children(self) -> list["Runner"]:
        return [each for each in self._registry.open if each.parent is self]

    def require_not_ending(self) -> None:
        if self._is_ending():
            raise Conflict("This session or a parent session is shutting down.")

    def _is_ending(self) -> bool:
        lineage = (self, *self.ancestors)
        return self._registry.stopping or any(each._ending_subtree for each in lineage)

    def run(self, *, with_agent: bool = False) -> None:
        """Serve the open session in the background until it ends."""
        self._registry.open.add(self)
        self._start_agent = with_agent
        self._wakeup.set()
        if self._loop_task is None or self._loop_task.done():
            self._loop_task = spawn(self._run_loop())

    def enqueue(self, message: QueuedMessage) -> None:
        limit = last_valid_config().limits.queued_messages
        if len(self.state.queue) >= limit:
            raise Conflict(f"{limit} messages are queued already (limits.queued_messages).")
        self.journal.require(Queued(message=message))
        self._wakeup.set()

    def withdraw(self, message_id: str) -> None:
        if all(each.id != message_id for each in self.state.queue):
            raise NotFound(f"No message {message_id!r} is queued; it may have been sent already.")
        self.journal.require(Withdrawn(message_id=message_id))

    def reopen(self, *queued: Queued, with_agent: bool = True) -> None:
        """Make a paused or ended session active. The caller must hold `self.lock`."""
        self.require_not_ending()
        self._save_settings(self._limit_to_ancestors(self.state.settings))
        self.journal.require(lifecycle.move(self.state, Trigger.RESUME, "Resumed"), *queued)
        is_done = lifecycle.is_done(self.state, len(self.open_children()))
        self.run(with_agent=with_agent and not is_done)

    def change_settings(self, settings: Settings) -> None:
        """Apply the settings from the next turn on, and narrow open descendants to match."""
        if self._limit_to_ancestors(settings) != settings:
            raise Conflict("A subagent cannot have wider permissions than its parent session.")
        if settings == self.state.settings:
            return
        self._save_settings(settings)
        for each in self.open_descendants():
            each._save_settings(each._limit_to_ancestors(each.state.settings))

    def _limit_to_ancestors(self, settings: Settings) -> Settings:
        for ancestor in self.ancestors:
            settings = within_parent(settings, profile(self.state.opened.agent), ancestor.state)
        return settings

    def _save_settings(self, settings: Settings) -> None:
        if settings != self.state.settings:
            self.journal.require(schema.Configured(settings=settings))

    async def pause(self, evidence: str = "Paused by you", reason: Reason | None = None) -> None:
        async with self.lock:
            if self.state.phase is Phase.PAUSED:
                return
            lifecycle.require(self.state, Trigger.PAUSE)
            await stop(self._loop_task)
            self._cancel_time_limit()
            self._release_waiting_calls()
            await self.conversation.stop_turn()
            self._move(Trigger.PAUSE, evidence, reason)
            self.run()

    async def pause_at_cost_limit(self, spent_usd: float, limit: float) -> None:
        """Pause this session and all below it. The caller knows the cost, from the index."""
        self.journal.append(schema.CostLimitReached(spent_usd=spent_usd))
        evidence = (
            f"Paused at max_cost_usd (${limit:g}): the tree has cost ${spent_usd:,.2f}. "
            "Resume allows as much again."
        )

        async def pause(runner: Runner) -> None:
            with suppress(Conflict):  # it has ended
                await runner.pause(evidence, Reason.MAX_COST)

        tree = {self, *self.open_descendants()}
        await asyncio.gather(*map(pause, tree))
        await asyncio.gather(*map(pause, set(self.open_descendants()) - tree))  # started meanwhile

    async def complete(self, evidence: str) -> None:
        """Do nothing if the session has ended."""
        async with self.lock:
            if not self.state.ended:
                await self._end(None, evidence)

    async def abort(self, reason: Reason, evidence: str) -> None:
        """Do nothing if the session has ended."""
        async with self.lock:
            if not self.state.ended:
                await self._end(reason, evidence)

    async def interrupt(self, evidence: str) -> None:
        """End the agent because the server stops, or has crashed.

        A paused session stays paused, and a chat with no process and no child stays open.
        """
        # Asked before the lock is awaited, since the children are being interrupted too.
        has_children = bool(self.open_children())
        async with self.lock:
            state = self.state
            dormant = state.phase is Phase.IDLE and not (state.pid or has_children)
            if state.phase is Phase.PAUSED or (dormant and state.opened.kind == "chat"):
                await stop(self._loop_task)
                await self.conversation.close()
            elif not state.ended:
                await self._end(Reason.INTERRUPTED, evidence)
        await self.recorder.reconciler.wait()

    def conclude(self, result: str) -> None:
        """Record the result given to `complete_task`. The session completes when its turn ends."""
        self.journal.append(schema.Concluded(result=result))
        self._completion_timer = self._completion_timer or asyncio.get_running_loop().call_later(
            _COMPLETE_TASK_GRACE_SECONDS, lambda: spawn(self.complete("It called complete_task"))
        )
        self._wakeup.set()

    async def await_child(self, child: "Runner", seconds: float) -> None:
        """For a tool call: wait until a descendant ends, or this session's turn does."""
        if not child.state.ended:
            event = asyncio.Event()
            self._waiting_calls[event] = child.id
            try:
                with self._registry.slots.lent(self.id), suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), seconds)
            finally:
                self._waiting_calls.pop(event, None)
        if child.state.ended:
            self._discard_queued_outcomes(child)  # the tool call delivers the outcome

    async def _run_loop(self) -> None:
        while not self.state.ended:
            self._wakeup.clear()
            try:
                await (self._work() if self._has_work() else self._idle())
            except UserError as error:
                await self.abort(Reason.ERROR, str(error))
            except Exception as error:
                logger.exception("Session %s failed", self.id)
                await self.abort(Reason.ERROR, f"Sessionyard failed: {error!r}")

    def _has_work(self) -> bool:
        state = self.state
        if state.phase is Phase.PAUSED or state.concluded or lifecycle.is_out_of_turns(state):
            return False
        return bool(state.queue) or self._start_agent

    async def _work(self) -> None:
        await self._take_slot()
        self._start_time_limit()
        if not self.conversation.is_ready:
            self._move(Trigger.START, "Starting the agent")
            agent = await self.conversation.attach()
            if agent.lost:
                agent.lost.add_done_callback(lambda _: self._wakeup.set())
        self._start_agent = False
        if self.state.queue:
            self._move(Trigger.WORK, f"Process {self.state.pid} is alive")
            await self.conversation.take_turn()
            self._release_waiting_calls()

    async def _take_slot(self) -> None:
        limit = last_valid_config().limits.working_sessions
        granted = self._registry.slots.claim(self.id, [each.id for each in self.ancestors], limit)
        if not granted.is_set():
            self._move(Trigger.WAIT, f"Waiting its turn: the limit on working sessions is {limit}")
            await granted.wait()

    async def _idle(self) -> None:
        """End the session if it is done. Otherwise wait for work, or for the idle limit."""
        async with self.lock:
            if self._wakeup.is_set():
                return
            await self._handle_lost_agent()
            if self.state.phase is not Phase.PAUSED:
                await self._end_or_go_idle()
        if self.state.ended:
            return
        self._registry.slots.release(self.id)
        seconds = last_valid_config().limits.idle_minutes * 60 if self.conversation.agent else None
        try:
            async with asyncio.timeout(seconds):
                await self._wakeup.wait()
        except TimeoutError:
            await self._release_idle_process()

    async def _release_idle_process(self) -> None:
        async with self.lock:
            await self.conversation.close()
            pending = self.state.queue or self.open_children() or lifecycle.stays_open(self.state)
            if self.state.phase is Phase.IDLE and not pending:
                await self._end(None, "It was idle for too long")
            else:
                self._notify_if_idle_or_stopped()

    async def _handle_lost_agent(self) -> None:
        """Clean up after an agent that exited. A crash with work outstanding is an error."""
        agent, disconnect_reason = self.conversation.agent, self.conversation.disconnect_reason
        if agent and disconnect_reason:
            needed = not lifecycle.is_done(self.state, len(self.open_children()))
            if needed and agent.process.exit_code != 0 and self.state.phase is not Phase.PAUSED:
                raise AgentFailure(disconnect_reason)
            await self.conversation.close()

    async def _end_or_go_idle(self) -> None:
        """Between turns: complete, abort at a limit or on a failed turn, or else become idle."""
        state, children = self.state, len(self.open_children())
        if state.concluded:
            await self._end(None, "It called complete_task")
        elif lifecycle.is_done(state, children):
            await self._end(Reason.ERROR if state.problem else None, state.problem)
        elif lifecycle.is_out_of_turns(state):
            await self._end(Reason.MAX_TURNS, f"It reached max_turns ({state.settings.max_turns})")
        elif not (state.queue or state.requests):
            waiting = "Waiting for its subagents" if children or state.subagents else ""
            process = f"Process {state.pid} is alive" if state.pid else "It has no process"
            self._move(Trigger.REST, waiting or state.problem or process)

    async def _end(self, reason: Reason | None, evidence: str) -> None:
        """End the session: aborted if there is a reason, else completed. Needs `self.lock`.

        The order matters. First the agent and the descendants are stopped in parallel, while
        `_ending_subtree` prevents new children and resumes. Then the last reply gets a short time
        to appear in the transcript, except on Cancel, which never waits for the index. Only then is
        the new status recorded and the parent told, so that an ended session never has a live
        process.
        """
        self._ending_subtree = reason not in _CHILDREN_SURVIVE
        try:
            await stop(self._loop_task)
            descendants = list(self.open_descendants()) if self._ending_subtree else []
            report, _ = await asyncio.gather(
                self.conversation.close(keep_stderr=reason is Reason.ERROR),
                asyncio.gather(*(each._end_with_ancestor(reason is None) for each in descendants)),
            )
            if reason is Reason.ERROR and evidence != self.state.problem:
                self.recorder.add_remark(Kind.ERROR, evidence)
            if reason is not Reason.CANCELLED:
                await self.recorder.reconciler.wait()
        finally:
            self._ending_subtree = False
        if reason is None and self.state.cut and not self.state.concluded:
            evidence = f"{evidence}, before its last reply was finished"
        if reason is Reason.CANCELLED or report.startswith("Could not"):
            evidence = f"{evidence} {report}".strip()
        self._release_resources()
        trigger = Trigger.ABORT if reason else Trigger.COMPLETE
        self._move(trigger, evidence or "Its last turn ended", reason)
        for ancestor in self.ancestors:
            ancestor._on_descendant_ended(self)

    async def _end_with_ancestor(self, completed: bool) -> None:
        if completed and self.state.phase is Phase.IDLE:
            await self.complete("Completed with a parent session")
        else:
            await self.abort(Reason.CANCELLED, "Cancelled with a parent session.")

    def _release_resources(self) -> None:
        self._release_waiting_calls()
        self._cancel_time_limit()
        if self._completion_timer:
            self._completion_timer.cancel()
            self._completion_timer = None
        self._registry.slots.release(self.id)
        self._registry.open.discard(self)

    def _on_descendant_ended(self, ended: "Runner") -> None:
        """Make sure that a parent learns how its child ended.

        A tool call that waits for the child returns the outcome. Otherwise it is queued as a
        message. If the child was stopped together with this session, no turn may start, so the
        outcome is sent with the next prompt. A completed session keeps the message queued until
        the user resumes it, but reopens by itself if the result replaces an earlier failure.
        """
        calls = [event for event, child_id in self._waiting_calls.items() if child_id == ended.id]
        for event in calls:
            event.set()
        if ended.parent is not self:
            return
        text = outcomes.message(ended.state)
        if self._is_ending():
            self.journal.append(schema.ChildStopped(child_id=ended.id, text=text))
            return
        self._discard_queued_outcomes(ended)
        if not calls:
            self.journal.append(Queued(message=new_message(text, sender=ended.id)))
        if self.state.phase is Phase.COMPLETED and outcomes.replaces_failure(ended.state):
            spawn(self._reopen_for_result())
        self._wakeup.set()

    async def _reopen_for_result(self) -> None:
        async with self.lock:
            if self.state.phase is Phase.COMPLETED and self.state.queue:
                self.reopen()

    def _discard_queued_outcomes(self, child: "Runner") -> None:
        for message in [each for each in self.state.queue if each.sender == child.id]:
            self.journal.append(Withdrawn(message_id=message.id))
        if child.id in self.state.stopped_children:
            self.journal.append(schema.ChildStopped(child_id=child.id, text=""))

    def _release_waiting_calls(self) -> None:
        """End tool calls that wait for a child, since not every agent cancels them itself."""
        while self._waiting_calls:
            self._waiting_calls.popitem()[0].set()

    def _start_time_limit(self) -> None:
        if (minutes := self.state.settings.max_time_minutes) and self._time_limit_timer is None:
            evidence = f"It reached max_time_minutes ({minutes:g})"
            self._time_limit_timer = asyncio.get_running_loop().call_later(
                minutes * 60 - self.state.running_ms(clock.now()) / 1000,
                lambda: spawn(self.abort(Reason.MAX_TIME, evidence)),
            )

    def _cancel_time_limit(self) -> None:
        if self._time_limit_timer:
            self._time_limit_timer.cancel()
            self._time_limit_timer = None

    def _move(self, trigger: Trigger, evidence: str, reason: Reason | None = None) -> None:
        move = lifecycle.move(self.state, trigger, evidence, reason)
        if (move.phase, move.evidence) != (self.state.phase, self.state.evidence):
            self.journal.append(move)
            self._notify_if_idle_or_stopped()

    def _on_transcript_change(self) -> None:
        self._wakeup.set()
        self._notify_if_idle_or_stopped()

    def _notify_if_idle_or_stopped(self) -> None:
        """Trigger the autosave, but not before the transcript is complete."""
        phase = self.state.phase
        if not self.recorder.reconciler.is_confirmed:
            return
        if phase is Phase.IDLE and self.state.pid:
            self._ports.on_idle(self.id)
        elif phase is Phase.IDLE or not phase.activity:
            self._ports.on_stopped(self.id)


def new_message(text: str, sender: str = schema.USER) -> QueuedMessage:
    return QueuedMessage(id=secrets.token_hex(6), text=text, sender=sender)
