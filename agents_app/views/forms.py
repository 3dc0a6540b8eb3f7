"""The forms that start and control sessions, with error messages written for people."""

import base64
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile

from agents_app.config import load_agents_config
from agents_app.inputs import (
    MAX_COMMENT_CHARACTERS,
    MAX_COMMIT_MESSAGE,
    MAX_COST_USD,
    MAX_IMAGE_BYTES,
    MAX_IMAGES,
    MAX_PROMPT_CHARACTERS,
    MAX_TIME_MINUTES,
    MAX_TITLE,
    MAX_TURNS,
    AnswerInput,
    AttemptsInput,
    ChangesInput,
    ContinueInput,
    ImageInput,
    MessageInput,
    PermissionsInput,
    ScheduleInput,
    StartInput,
)
from agents_app.profiles.registry import profiles
from agents_app.worktrees.contents import MAX_LINE_CHARACTERS
from sessions_app.core.errors import UserError
from sessions_app.http import STALE_PAGE, Form, one_message
from sessions_app.journal.schema import Question

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class _ImagesInput(forms.FileInput):
    allow_multiple_selected = True


class ImagesField(forms.Field):
    widget = _ImagesInput

    def clean(self, value: "list[UploadedFile[bytes]] | None") -> list[ImageInput]:
        uploads = value or []
        if len(uploads) > MAX_IMAGES:
            raise ValidationError(f"Attach at most {MAX_IMAGES} images, not {len(uploads)}.")
        return [self._read(upload) for upload in uploads]

    def _read(self, upload: "UploadedFile[bytes]") -> ImageInput:
        if upload.content_type not in _IMAGE_TYPES:
            raise ValidationError(f"“{upload.name}” is not a PNG, JPEG, GIF or WebP image.")
        if not upload.size:
            raise ValidationError(f"“{upload.name}” is empty.")
        if upload.size > MAX_IMAGE_BYTES:
            raise ValidationError(f"“{upload.name}” is larger than {MAX_IMAGE_BYTES >> 20} MB.")
        data = base64.b64encode(upload.read()).decode()
        return ImageInput.model_validate({"media_type": upload.content_type, "data": data})


class TextField(forms.CharField):
    """What is said to an agent: its whitespace is kept, but is not enough on its own."""

    def __init__(self, when_blank: str = "") -> None:
        messages = {
            "required": when_blank,
            "max_length": f"The text is longer than {MAX_PROMPT_CHARACTERS:,} characters.",
        }
        super().__init__(
            required=bool(when_blank),
            strip=False,
            max_length=MAX_PROMPT_CHARACTERS,
            error_messages=messages,
        )

    def to_python(self, value: str | None) -> str:
        return value if value and value.strip() else ""


def _permissions_field(required: bool) -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=[("ask", "Ask me"), ("allow", "Allow everything")],
        required=required,
        error_messages=one_message("Choose “Ask me” or “Allow everything”."),
    )


def _agents() -> list[tuple[str, str]]:
    return [(name, profile.label) for name, profile in profiles().items()]


def _subagent_types() -> list[tuple[str, str]]:
    return [(name, name) for name in load_agents_config().subagent_types]


class NewSessionForm(Form):
    prompt = TextField("Write what the agent should do.")
    images = ImagesField()
    kind = forms.ChoiceField(
        choices=[(kind, kind) for kind in ("task", "chat", "research")],
        required=False,
        error_messages=one_message("Choose Task, Chat or Research."),
    )
    cwd = forms.CharField(error_messages=one_message("Choose a directory to work in."))
    base = forms.CharField(required=False)
    in_place = forms.BooleanField(required=False)
    agent = forms.ChoiceField(
        choices=_agents, error_messages=one_message("Choose one of the listed agents.")
    )
    also = forms.MultipleChoiceField(
        choices=_agents, required=False, error_messages=one_message("Tick only listed agents.")
    )
    permissions = _permissions_field(required=False)
    mode = forms.CharField(required=False)
    model = forms.CharField(required=False)

    def as_input(self) -> StartInput:
        fields = self.filled_in()
        others = [name for name in fields.pop("also") if name != fields["agent"]]
        if fields.pop("in_place") or fields.get("kind", "task") != "task":
            fields |= {"worktree": False, "base": None}
        elif others:
            if "mode" in fields or "model" in fields:
                raise UserError(
                    "A mode or a model belongs to one agent. Leave both at the default."
                )
            return AttemptsInput(agents=[fields.pop("agent"), *others], **fields)
        return StartInput(**fields)


class ContinueForm(Form):
    agent = forms.ChoiceField(
        choices=_agents, error_messages=one_message("Choose one of the listed agents.")
    )
    cwd = forms.CharField(error_messages=one_message("Choose a directory to work in."))
    permissions = _permissions_field(required=False)
    text = TextField()
    brief = TextField("The brief must not be empty.")

    def as_input(self) -> ContinueInput:
        return ContinueInput(**self.filled_in())


class ScheduleForm(Form):
    hours = forms.IntegerField(required=False, min_value=1, max_value=24, error_messages=STALE_PAGE)

    def as_input(self) -> ScheduleInput:
        hours = self.cleaned_data["hours"]
        return ScheduleInput(at=datetime.now(UTC) + timedelta(hours=hours) if hours else None)


class CommentTextForm(Form):
    text = forms.CharField(
        required=False,
        max_length=MAX_COMMENT_CHARACTERS,
        error_messages=one_message(
            f"Write a comment of up to {MAX_COMMENT_CHARACTERS:,} characters."
        ),
    )


class CommentForm(CommentTextForm):
    path = forms.CharField(strip=False, max_length=4096, error_messages=STALE_PAGE)
    side = forms.ChoiceField(choices=[("old", "old"), ("new", "new")], error_messages=STALE_PAGE)
    line = forms.IntegerField(min_value=1, max_value=2**31, error_messages=STALE_PAGE)
    quote = forms.CharField(required=False, strip=False, max_length=2 * MAX_LINE_CHARACTERS)

    def clean_text(self) -> str:
        if not (text := str(self.cleaned_data["text"])):
            raise ValidationError("Write a comment.")
        return text


class ViewedForm(Form):
    path = forms.CharField(strip=False, max_length=4096, error_messages=STALE_PAGE)
    version = forms.CharField(required=False, max_length=64)  # empty takes the mark away


class DelegateForm(Form):
    prompt = TextField("Write the subagent's task.")
    description = forms.CharField(required=False)
    agent = forms.ChoiceField(
        choices=_agents,
        required=False,
        error_messages=one_message("Choose one of the listed agents."),
    )
    subagent_type = forms.ChoiceField(
        choices=_subagent_types,
        required=False,
        error_messages=one_message("That type is no longer in the config. Choose another."),
    )
    interactive = forms.BooleanField(required=False)
    inherit_context = forms.BooleanField(required=False)
    auto_switch = forms.BooleanField(required=False)
    worktree = forms.BooleanField(required=False)
    max_turns = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_TURNS,
        error_messages=one_message(
            f"The turn limit must be a whole number from 1 to {MAX_TURNS:,}."
        ),
    )
    max_time_minutes = forms.FloatField(
        required=False,
        min_value=0.1,
        max_value=MAX_TIME_MINUTES,
        error_messages=one_message(
            f"The time limit must be from 0.1 to {MAX_TIME_MINUTES:,} minutes."
        ),
    )
    max_cost_usd = forms.FloatField(
        required=False,
        min_value=0.01,
        max_value=MAX_COST_USD,
        error_messages=one_message(f"The cost limit must be from $0.01 to ${MAX_COST_USD:,}."),
    )

    def as_input(self, parent_id: str) -> StartInput:
        return StartInput(**self.filled_in(), parent_id=parent_id)


class MessageForm(Form):
    text = TextField()
    images = ImagesField()
    force = forms.BooleanField(required=False)

    def as_input(self) -> MessageInput:
        return MessageInput(**self.filled_in())


class PermissionsForm(Form):
    permissions = _permissions_field(required=True)
    mode = forms.CharField(required=False)
    forget_trust = forms.BooleanField(required=False)

    def as_input(self) -> PermissionsInput:
        return PermissionsInput(**self.cleaned_data)


class ConnectForm(Form):
    shown = forms.CharField(error_messages=STALE_PAGE)  # the fingerprint of the changes


class AttachForm(Form):
    target = forms.CharField(error_messages=one_message("Name the pull request."))
    confirm = forms.CharField(error_messages=STALE_PAGE)


class EndProgramForm(Form):
    pid = forms.IntegerField(error_messages=STALE_PAGE)


class ChangesForm(Form):
    message = forms.CharField(
        required=False,
        max_length=MAX_COMMIT_MESSAGE,
        error_messages=one_message(
            f"A commit message may have at most {MAX_COMMIT_MESSAGE:,} characters."
        ),
    )
    title = forms.CharField(
        required=False,
        max_length=MAX_TITLE,
        error_messages=one_message(f"A title may have at most {MAX_TITLE} characters."),
    )
    confirm = forms.CharField(required=False)

    def as_input(self) -> ChangesInput:
        return ChangesInput(**self.cleaned_data)


class AnswerForm(Form):
    """The chosen option, and a field for each of the agent's questions.

    The runtime checks the answers against their questions, as it does for the API.
    """

    PREFIX = "answer:"

    option_id = forms.CharField(strip=False, error_messages=one_message("Choose an answer."))

    def __init__(self, *args: Any, questions: list[Question]) -> None:
        super().__init__(*args)
        for question in questions:
            widget = forms.SelectMultiple if question.type == "array" else forms.TextInput
            self.fields[self.PREFIX + question.name] = forms.Field(required=False, widget=widget)

    def as_input(self) -> AnswerInput:
        answers = {
            name.removeprefix(self.PREFIX): value
            for name, value in self.cleaned_data.items()
            if name.startswith(self.PREFIX) and value
        }
        return AnswerInput(option_id=self.cleaned_data["option_id"], answers=answers)
