"""The tools' names, descriptions and arguments. `sessionyard mcp` lists them without Django."""

from dataclasses import dataclass

from pydantic import Field

from agents_app.config import last_valid_config
from agents_app.inputs import Delegation, Input, Text
from agents_app.profiles.registry import profiles

DELEGATE, WAIT, COMPLETE = "delegate_task", "wait_for_task", "complete_task"
SEARCH, READ, BLAME = RECALL_TOOLS = "search_history", "read_session", "blame"


class SearchInput(Input):
    query: str = Field(description='Words that are all in one entry, a "phrase", or a commit hash')
    page: str = Field(default="", max_length=100, description="As an earlier answer gave it")


class ReadInput(Input):
    session_id: str = Field(max_length=200)
    start: int = Field(default=0, ge=0, lt=2**31, description="The first entry's number")


class BlameInput(Input):
    path: str = Field(max_length=4096, pattern=r"^[^\x00]+$")
    line: int | None = Field(default=None, ge=1, description="By default all lines")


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
        SEARCH: Definition(
            "Search what coding agents said and did in this project before: prompts, replies, "
            "commands and output. It takes filters such as in:prompts, file:pay.py and after:7d.",
            SearchInput,
        ),
        READ: Definition("Read an earlier session, a page at a time.", ReadInput),
        BLAME: Definition(
            "Find the earlier session and prompt that wrote a line of a file, to learn why.",
            BlameInput,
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
