"""What callers of the API, the pages and the delegation tools may ask for."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from sessions_app.core.errors import TooLarge, reject_unknown
from sessions_app.journal.schema import Permissions

MAX_PROMPT_CHARACTERS = 2_000_000
MAX_IMAGES = 10
MAX_IMAGE_BYTES = 10 * 2**20
MAX_COMMIT_MESSAGE = 100_000
MAX_TITLE = 256
MAX_COMMENTS = 500
MAX_COMMENT_CHARACTERS = 20_000
MAX_ATTEMPTS = 8
MAX_DEPTH = 16
MAX_TURNS = 1_000_000
MAX_COST_USD = 1_000_000
MAX_TIME_MINUTES = 365 * 24 * 60


def _within_limit(text: str) -> str:
    if len(text) > MAX_PROMPT_CHARACTERS:
        raise TooLarge(f"A message may have at most {MAX_PROMPT_CHARACTERS:,} characters")
    return text.replace("\r\n", "\n")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Text = Annotated[str, AfterValidator(_within_limit)]
Prompt = Annotated[Text, AfterValidator(_not_blank)]


class Input(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _only_known_fields(cls, given: Any) -> Any:
        """A field that was ignored would make the caller believe that it had an effect."""
        if isinstance(given, dict):
            reject_unknown("field", given, cls.model_fields)
        return given


class EmptyInput(Input):
    """For an action that takes no fields."""


class ImageInput(Input):
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: str = Field(pattern=r"^[A-Za-z0-9+/]+={0,2}$", max_length=MAX_IMAGE_BYTES * 4 // 3 + 4)


class DelegationSettings(Input):
    """What a call or a subagent type may set. What neither sets has its default."""

    worktree: bool | None = Field(
        default=None, description="Work in a git worktree of its own, not in your directory"
    )
    interactive: bool | None = Field(
        default=None,
        description="Stay open for the user's messages; the call returns at once, "
        "and the result comes later as a message. Default false",
    )
    max_depth: int | None = Field(default=None, ge=0, le=MAX_DEPTH)
    auto_switch: bool | None = Field(
        default=None, description="The user's page follows the subagent. Default true"
    )
    inherit_context: bool | None = Field(
        default=None, description="Start with a copy of your context. Default true"
    )
    allow_user_interaction: bool | None = None
    allow_nested_tasks: bool | None = Field(
        default=None, description="Let it delegate too. By default as `interactive`"
    )
    max_turns: int | None = Field(default=None, ge=1, le=MAX_TURNS)
    max_time_minutes: float | None = Field(default=None, gt=0, le=MAX_TIME_MINUTES)
    max_cost_usd: float | None = Field(
        default=None, gt=0, le=MAX_COST_USD, description="Pause it and its subagents at this cost"
    )


class Delegation(DelegationSettings):
    """The arguments of delegate_task."""

    description: str = Field(description="A few words that become the subagent's title")
    prompt: Prompt = Field(description="The whole task")
    agent: str | None = Field(default=None, description="By default your own")
    subagent_type: str | None = None
    variables: dict[str, Any] = Field(default={}, description="Named values for its context")


class StartInput(Delegation):
    """POST /api/sessions. With `parent_id`, the agent and directory default to the parent's."""

    description: str = ""
    cwd: str | None = None
    kind: Literal["task", "chat", "research"] = "task"
    base: str | None = None  # the branch that a worktree starts from
    permissions: Permissions | None = None
    mode: str | None = None
    model: str | None = None
    parent_id: str | None = None
    images: list[ImageInput] = Field(default=[], max_length=MAX_IMAGES)


class AttemptsInput(StartInput):
    """POST /api/attempts: one task for each of `agents`."""

    agents: list[str] = Field(min_length=1, max_length=MAX_ATTEMPTS)


class ContinueInput(Input):
    agent: str
    text: Text = Field(default="", description="What to do next. It follows the brief")
    brief: Text | None = Field(default=None, description="Sent in place of the one that is built")
    cwd: str | None = Field(default=None, description="By default the session's own")
    permissions: Permissions = "ask"


class ScheduleInput(Input):
    at: AwareDatetime | None = Field(default=None, description="By default when the limit resets")


class CommentInput(Input):
    path: str = Field(max_length=4096, description="From the repository's top")
    line: int = Field(ge=1, strict=True)
    text: Prompt = Field(max_length=MAX_COMMENT_CHARACTERS)
    side: Literal["old", "new"] = Field(default="new", description="`old` for a removed line")


class ReviewInput(Input):
    comments: list[CommentInput] | None = Field(
        default=None, max_length=MAX_COMMENTS, description="By default those saved on the page"
    )
    text: Text = Field(default="", description="A remark on the whole")
    force: bool = False


class MessageInput(Input):
    """A message, a resume or a fork. `force` goes on where another writer is only suspected."""

    text: Text | None = None
    images: list[ImageInput] = Field(default=[], max_length=MAX_IMAGES)
    force: bool = False


class CancelInput(Input):
    force: bool = False  # confirms that a terminal's program may be ended


class ChangesInput(Input):
    message: str = Field(
        default="", max_length=MAX_COMMIT_MESSAGE, description="Of a commit; by default the title"
    )
    title: str = Field(default="", max_length=MAX_TITLE, description="Of a pull request")
    confirm: str = ""  # the confirmation of the Changes, or for a clean-up the Losses, shown


class PermissionsInput(Input):
    permissions: Permissions
    mode: str = ""
    forget_trust: bool = False  # ask again whether the repository is trusted


class AnswerInput(Input):
    option_id: str
    answers: dict[str, str | bool | int | float | list[str]] = {}  # by Question.name
