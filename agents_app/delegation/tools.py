"""The three delegation tools. A UserError becomes the tool call's error."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from agents_app.actions import start
from agents_app.background import run_shielded
from agents_app.config import last_valid_config
from agents_app.inputs import Delegation, Input, StartInput, Text
from agents_app.profiles.registry import profiles
from agents_app.runtime import outcomes
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from sessions_app.core.errors import NotFound, UserError


class WaitInput(Input):
    session_id: str = Field(pattern=r"^[\w-]{1,64}$", description="As delegate_task returned it")


class CompleteInput(Input):
    result: Text = Field(description="All that whoever gave you the task needs to know")


@dataclass(frozen=True)
class DelegationTool:
    description: str
    arguments: type[Input]
    run: Callable[[Runner, Any], Awaitable[str]]


async def delegate_task(caller: Runner, arguments: Delegation) -> str:
    request = StartInput(**arguments.model_dump())
    child = await run_shielded(start.start_child(caller, request, by_agent=True))
    if child.state.settings.interactive:
        return outcomes.still_open_message(child.state)
    return await _await_outcome(caller, child)


async def wait_for_task(caller: Runner, arguments: WaitInput) -> str:
    child = await supervisor.load(arguments.session_id)
    if child is None or caller not in child.ancestors:
        raise NotFound(f"{arguments.session_id} is not a subagent of yours")
    return await _await_outcome(caller, child)


async def complete_task(caller: Runner, arguments: CompleteInput) -> str:
    caller.conclude(arguments.result)
    return "Your result is recorded. End your turn now."


async def _await_outcome(caller: Runner, child: Runner) -> str:
    await caller.await_child(child, last_valid_config().limits.wait_seconds)
    if not child.state.ended:
        return outcomes.still_open_message(child.state)
    if not outcomes.has_result(child.state):
        raise UserError(outcomes.failure(child.state))
    return outcomes.result(child.state)


def offered(caller: Runner) -> dict[str, DelegationTool]:
    tools = {
        "wait_for_task": DelegationTool(
            "Wait for a subagent. Returns its result, or says that it is still running.",
            WaitInput,
            wait_for_task,
        ),
        "complete_task": DelegationTool(
            "End your own session with this result. Call it only when all your work is done.",
            CompleteInput,
            complete_task,
        ),
    }
    if caller.state.settings.allow_nested_tasks:
        return {
            "delegate_task": DelegationTool(_describe_delegation(), Delegation, delegate_task),
            **tools,
        }
    return tools


def _describe_delegation() -> str:
    agents = ", ".join(
        name for name, profile in profiles(last_valid_config()).items() if profile.program()
    )
    types = "".join(
        f"\n- {name}: {each.description or each.instructions[:200]}"
        for name, each in last_valid_config().subagent_types.items()
    )
    return (
        "Hand a task to a subagent, which may be another coding agent. Returns its result, or "
        f"a session_id for wait_for_task if it takes long. Agents: {agents}."
        + (f"\nValues of subagent_type:{types}" if types else "")
    )
