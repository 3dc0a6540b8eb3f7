"""Ralph's session lists: where they lie and what they hold. They are never written."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sessions_app.core import config, paths
from sessions_app.core.errors import NotFound, TooLarge, UserError
from sessions_app.core.records import milliseconds

LIST_IN_PROJECT = Path(".ralphctl", "ralph-sessions.json")
DEFAULT_AGENT = "opencode"
MAX_LIST_BYTES = 64 * 2**20


class Iteration(BaseModel):
    """One entry of a list: one pass of the loop, made by one session."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    number: int = Field(alias="iteration")
    session_id: str = Field(alias="sessionId")
    started_at: str | int | None = Field(default=None, alias="startedAt")
    agent: str = DEFAULT_AGENT
    mode: str | None = None
    prompt: str | None = None
    project: str | None = None
    project_mode: bool | None = Field(default=None, alias="projectMode")
    print_mode: bool | None = Field(default=None, alias="printMode")

    @field_validator("agent", mode="before")
    @classmethod
    def _default_agent(cls, agent: object) -> object:
        return agent or DEFAULT_AGENT

    @property
    def ended_at(self) -> int | None:
        """Ralph takes `startedAt` after the agent has exited."""
        return milliseconds(self.started_at)

    @property
    def has_placeholder_id(self) -> bool:
        return not self.session_id or self.session_id.startswith(("unknown-", "step-"))


class _Document(BaseModel):
    model_config = ConfigDict(defer_build=True)

    sessions: list[Iteration]


@dataclass(frozen=True)
class RalphList:
    path: Path

    @property
    def id(self) -> str:
        return hashlib.sha256(bytes(self.path)).hexdigest()[:12]

    @property
    def lies_in_project(self) -> bool:
        return self.path.parent.name == LIST_IN_PROJECT.parent.name

    @property
    def directory(self) -> Path:
        """Where the loop ran, as far as the list's place tells."""
        return self.path.parents[1] if self.lies_in_project else self.path.parent

    def read(self) -> list[Iteration]:
        try:
            if not self.path.is_file():
                raise NotFound(f"The Ralph list {self.path} does not exist or is not a file")
            if self.path.stat().st_size > MAX_LIST_BYTES:
                raise TooLarge(
                    f"The Ralph list {self.path} is over the limit of {MAX_LIST_BYTES >> 20} MB"
                )
            text = self.path.read_text(encoding="utf-8-sig")
            return _Document.model_validate_json(text).sessions
        except ValidationError as error:
            raise UserError(f"The Ralph list {self.path} is damaged: {_fault(error)}") from None
        except (OSError, UnicodeDecodeError) as error:
            raise UserError(f"The Ralph list {self.path} cannot be read: {error}") from None


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    place = [f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"]]
    return ": ".join((*place, first["msg"]))


def list_at(path: Path) -> RalphList:
    """The list that a user means by a file, or by a project's folder."""
    if path.is_dir():
        inside = path.name == LIST_IN_PROJECT.parent.name
        path /= LIST_IN_PROJECT.name if inside else LIST_IN_PROJECT
    return RalphList(path.parent.resolve() / path.name)


def configured_lists() -> list[RalphList]:
    """These count even where they are missing, so that a wrong path is reported."""
    named = config.load_last_valid(config.ReadingConfig).ralph.lists
    return [list_at(paths.config().parent / path.expanduser()) for path in named]


def lists_in(directories: Iterable[Path]) -> list[RalphList]:
    found = []
    for directory in directories:
        try:
            if (directory / LIST_IN_PROJECT).is_file():
                found.append(list_at(directory))
        except OSError:
            continue  # A recorded directory may be another user's, or no valid path here.
    return list(dict.fromkeys(found))


def visible_lists(directories: Iterable[str]) -> list[RalphList]:
    """The lists of these directories, of the current one and of the config."""
    recorded = [Path(directory) for directory in directories if Path(directory).is_absolute()]
    return list(dict.fromkeys([*lists_in([Path(), *recorded]), *configured_lists()]))


def list_for(directory: Path) -> RalphList:
    """The list of the project that a command is run in, else the config's only one."""
    configured = configured_lists()
    for folder in (directory, *directory.parents):
        here = lists_in([folder]) or [each for each in configured if each.directory == folder]
        if here:
            return here[0]
    if len(configured) == 1:
        return configured[0]
    choices = ", ".join(str(each.path) for each in configured)
    raise NotFound(
        f"There is no {LIST_IN_PROJECT} in {directory} or above it. Run this in a Ralph project, "
        f"or name a list with --list FILE{f', such as {choices}' if choices else ''}."
    )
