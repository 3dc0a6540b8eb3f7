"""The tools' names, descriptions and arguments. `sessionyard mcp` lists them without Django."""

from dataclasses import dataclass

from pydantic import Field

from agents_app.config import last_valid_config
from agents_app.inputs import Delegation, Input, Text
from agents_app.profiles.registry import profiles

DELEGATE, WAIT, COMPLETE = "delegate_task", "wait_for_task", "complete_task"


class WaitInput(Input):
    session_id: str = Field(pattern=r"^[\w-]{1,64}$", description="As delegate_task returned it")


class CompleteInput(Input):
    result: Text = Field(description="All that whoever gave you the task needs to know")


@dataclass(frozen=True)
class Definition:
    description: str
    arguments: type[Input]


def definitions() -> dict[str, Definition]:
    return {
        DELEGATE: Definition(_describe_delegation(), Delegation),
        WAIT: Definition(
            "Wait for a subagent. Returns its result, or says that it is still running.", WaitInput
        ),
        COMPLETE: Definition(
            "End your own session with this result. Call it only when all your work is done.",
            CompleteInput,
        ),
    }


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
