"""What the tools do. A UserError becomes the tool call's error."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from agents_app.actions import start
from agents_app.background import run_shielded
from agents_app.config import last_valid_config
from agents_app.delegation.definitions import (
    COMPLETE,
    DELEGATE,
    WAIT,
    CompleteInput,
    WaitInput,
    definitions,
)
from agents_app.delegation.recall_tools import recall_tools
from agents_app.inputs import Delegation, StartInput
from agents_app.runtime import outcomes
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from sessions_app.core.entries import Json
from sessions_app.core.errors import NotFound, UserError, describe_validation_error

Tools = dict[str, Callable[[Any], Awaitable[str]]]  # those that one caller is offered, by name

_POLL_SECONDS = 0.1
_NO_PARENT = (
    "Sessionyard could not tell which session called, so the task is a root session of its own, "
    "which asks the user before it acts.\n\n"
)


async def call(tools: Tools, name: str, arguments: Json) -> str:
    if name not in tools:
        raise UserError(not_offered(name, tools))
    try:
        given = definitions()[name].arguments.model_validate(arguments)
    except ValidationError as error:
        raise UserError(describe_validation_error(error)) from None
    return await tools[name](given)


def not_offered(name: str, tools: Tools) -> str:
    return f"You are not offered {name}; your tools are {', '.join(tools) or 'none'}"


@dataclass(frozen=True)
class DrivenCaller:
    runner: Runner

    def tools(self) -> Tools:
        tools: Tools = {WAIT: self._wait, COMPLETE: self._complete}
        tools |= recall_tools.for_caller(self.runner.state.opened.workspace["cwd"], self.runner.id)
        may_delegate = self.runner.state.settings.allow_nested_tasks
        return {DELEGATE: self._delegate, **tools} if may_delegate else tools

    async def _delegate(self, arguments: Delegation) -> str:
        request = StartInput(**arguments.model_dump())
        child = await run_shielded(start.start_child(self.runner, request, by_agent=True))
        if child.state.settings.interactive:
            return outcomes.still_open_message(child.state)
        return await self._await_outcome(child)

    async def _wait(self, arguments: WaitInput) -> str:
        child = await supervisor.load(arguments.session_id)
        if child is None or self.runner not in child.ancestors:
            raise NotFound(f"{arguments.session_id} is not a subagent of yours")
        return await self._await_outcome(child)

    async def _complete(self, arguments: CompleteInput) -> str:
        self.runner.conclude(arguments.result)
        return "Your result is recorded. End your turn now."

    async def _await_outcome(self, child: Runner) -> str:
        await self.runner.await_child(child, last_valid_config().limits.wait_seconds)
        return _outcome(child) if child.state.ended else outcomes.still_open_message(child.state)


@dataclass(frozen=True)
class TerminalCaller:
    """An agent that Sessionyard does not drive. It has to ask for a result; none is sent to it."""

    origin: start.TerminalOrigin

    def tools(self) -> Tools:
        parent = self.origin.parent
        recall = recall_tools.for_caller(self.origin.cwd, parent.id if parent else None)
        return {DELEGATE: self._delegate, WAIT: self._wait, **recall}

    async def _delegate(self, arguments: Delegation) -> str:
        request = StartInput(**arguments.model_dump())
        child = await run_shielded(start.start_for_terminal(self.origin, request))
        seconds = 0 if child.state.settings.interactive else last_valid_config().limits.wait_seconds
        return ("" if self.origin.parent else _NO_PARENT) + await _wait_for_end(child, seconds)

    async def _wait(self, arguments: WaitInput) -> str:
        child, parent = await supervisor.load(arguments.session_id), self.origin.parent
        if not (
            child
            and child.state.opened.by_agent
            and child.state.opened.parent_id in (None, parent and parent.id)
        ):
            raise NotFound(f"{arguments.session_id} is not a subagent of yours")
        return await _wait_for_end(child, last_valid_config().limits.wait_seconds)


async def _wait_for_end(child: Runner, seconds: float) -> str:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not child.state.ended:
                await asyncio.sleep(_POLL_SECONDS)
    if child.state.ended:
        return _outcome(child)
    doing = (
        "waits for the user's answer in Sessionyard" if child.state.requests else "is still open"
    )
    return f"session_id: {child.id}\nThe subagent {doing}. Call {WAIT} with this session_id."


def _outcome(child: Runner) -> str:
    if not outcomes.has_result(child.state):
        raise UserError(outcomes.failure(child.state))
    return outcomes.result(child.state)
