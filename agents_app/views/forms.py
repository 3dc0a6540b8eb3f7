"""The forms of New session, Delegate and the message box, with messages written for people."""

import base64
from typing import Any, Self

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

from agents_app.config import load_agents_config
from agents_app.inputs import (
    MAX_IMAGE_BYTES,
    MAX_IMAGES,
    MAX_PROMPT_CHARACTERS,
    MAX_TIME_MINUTES,
    MAX_TURNS,
    ImageInput,
    MessageInput,
    StartInput,
)
from agents_app.profiles.registry import profiles
from sessions_app.core.errors import UserError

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


def _one_message(message: str) -> dict[str, str]:
    codes = ("required", "invalid", "invalid_choice", "min_value", "max_value")
    return dict.fromkeys(codes, message)


def _agents() -> list[tuple[str, str]]:
    return [(name, profile.label) for name, profile in profiles().items()]


def _subagent_types() -> list[tuple[str, str]]:
    return [(name, name) for name in load_agents_config().subagent_types]


class _Form(forms.Form):
    @classmethod
    def read(cls, request: HttpRequest) -> Self:
        """The valid form. Its faults are raised as one Refusal, which the page shows."""
        form = cls(request.POST, request.FILES)
        if not form.is_valid():
            raise UserError(" ".join(str(text) for each in form.errors.values() for text in each))
        return form

    def _filled_in(self) -> dict[str, Any]:
        """A field that was left empty keeps its default."""
        return {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}


class NewSessionForm(_Form):
    prompt = TextField("Write what the agent should do.")
    images = ImagesField()
    kind = forms.ChoiceField(
        choices=[(kind, kind) for kind in ("task", "chat", "research")],
        required=False,
        error_messages=_one_message("Choose Task, Chat or Research."),
    )
    cwd = forms.CharField(error_messages=_one_message("Choose a directory to work in."))
    base = forms.CharField(required=False)
    in_place = forms.BooleanField(required=False)
    agent = forms.ChoiceField(
        choices=_agents, error_messages=_one_message("Choose one of the listed agents.")
    )
    permissions = forms.ChoiceField(
        choices=[("ask", "ask"), ("allow", "allow")],
        required=False,
        error_messages=_one_message("Choose “Ask me” or “Allow everything”."),
    )
    mode = forms.CharField(required=False)
    model = forms.CharField(required=False)

    def as_input(self) -> StartInput:
        fields = self._filled_in()
        if fields.pop("in_place") or fields.get("kind", "task") != "task":
            fields |= {"worktree": False, "base": None}
        return StartInput(**fields)


class DelegateForm(_Form):
    prompt = TextField("Write the subagent's task.")
    description = forms.CharField(required=False)
    agent = forms.ChoiceField(
        choices=_agents,
        required=False,
        error_messages=_one_message("Choose one of the listed agents."),
    )
    subagent_type = forms.ChoiceField(
        choices=_subagent_types,
        required=False,
        error_messages=_one_message("That type is no longer in the config. Choose another."),
    )
    interactive = forms.BooleanField(required=False)
    inherit_context = forms.BooleanField(required=False)
    auto_switch = forms.BooleanField(required=False)
    worktree = forms.BooleanField(required=False)
    max_turns = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_TURNS,
        error_messages=_one_message(
            f"The turn limit must be a whole number from 1 to {MAX_TURNS:,}."
        ),
    )
    max_time_minutes = forms.FloatField(
        required=False,
        min_value=0.1,
        max_value=MAX_TIME_MINUTES,
        error_messages=_one_message(
            f"The time limit must be from 0.1 to {MAX_TIME_MINUTES:,} minutes."
        ),
    )

    def as_input(self, parent_id: str) -> StartInput:
        return StartInput(**self._filled_in(), parent_id=parent_id)


class MessageForm(_Form):
    text = TextField()
    images = ImagesField()
    force = forms.BooleanField(required=False)

    def as_input(self) -> MessageInput:
        return MessageInput(**self._filled_in())
