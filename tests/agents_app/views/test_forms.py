"""Forms report mistakes in a person's words, without field names or validator wording."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.inputs import MAX_IMAGE_BYTES
from agents_app.views.forms import DelegateForm, MessageForm, NewSessionForm
from sessions_app.core.errors import UserError

VALID = {"prompt": "Fix it", "cwd": "~", "agent": "codex", "kind": "task"}


def upload(name="a.png", content=b"x", content_type="image/png"):
    return SimpleUploadedFile(name, content, content_type)


@pytest.mark.parametrize(
    ("form", "fields", "message"),
    [
        (NewSessionForm, {"prompt": " \n"}, "Write what the agent should do."),
        (NewSessionForm, {"cwd": ""}, "Choose a directory to work in."),
        (NewSessionForm, {"agent": "gone"}, "Choose one of the listed agents."),
        (
            NewSessionForm,
            {"images": [upload() for _ in range(11)]},
            "Attach at most 10 images, not 11.",
        ),
        (
            MessageForm,
            {"images": upload("a.pdf", b"x", "application/pdf")},
            "“a.pdf” is not a PNG, JPEG, GIF or WebP image.",
        ),
        (MessageForm, {"images": upload(content=b"")}, "“a.png” is empty."),
        (
            MessageForm,
            {"images": upload(content=bytes(MAX_IMAGE_BYTES + 1))},
            "“a.png” is larger than 10 MB.",
        ),
        (DelegateForm, {"prompt": ""}, "Write the subagent's task."),
        (
            DelegateForm,
            {"max_turns": "0"},
            "The turn limit must be a whole number from 1 to 1,000,000.",
        ),
        (
            DelegateForm,
            {"max_time_minutes": "inf"},
            "The time limit must be from 0.1 to 525,600 minutes.",
        ),
    ],
)
def test_a_mistake_is_reported_in_plain_words(rf, form, fields, message):
    with pytest.raises(UserError) as refused:
        form.read(rf.post("/", VALID | fields))

    assert str(refused.value) == message


@pytest.mark.parametrize("fields", [{"kind": "chat"}, {"in_place": "on"}])
def test_a_session_without_a_worktree_ignores_the_base(rf, fields):
    wanted = NewSessionForm.read(rf.post("/", VALID | {"base": "main"} | fields)).as_input()

    assert (wanted.worktree, wanted.base) == (False, None)
