"""The forms of the pages that read."""

from django import forms
from django.core.files.uploadedfile import UploadedFile

from sessions_app.bundle_format import layout
from sessions_app.core.errors import TooLarge
from sessions_app.core.text import LINE_LENGTH
from sessions_app.http import STALE_PAGE, Form, one_message


class RenameForm(Form):
    name = forms.CharField(
        required=False,
        max_length=LINE_LENGTH,
        error_messages=one_message(f"A name may have at most {LINE_LENGTH} characters."),
    )

    def clean_name(self) -> str:
        return " ".join(self.cleaned_data["name"].split())


class StarForm(Form):
    starred = forms.TypedChoiceField(
        choices=[("true", "Star"), ("false", "Unstar")],
        coerce=lambda value: value == "true",
        error_messages=STALE_PAGE,
    )


class DeleteForm(Form):
    # How many sessions the dialog said would be lost for good.
    last_copies = forms.IntegerField(required=False, error_messages=STALE_PAGE)


class ImportForm(Form):
    bundle = forms.FileField(
        allow_empty_file=True,  # the importer says more about it
        error_messages=one_message("Choose a bundle's zip file."),
    )

    def clean_bundle(self) -> "UploadedFile[bytes]":
        upload: UploadedFile[bytes] = self.cleaned_data["bundle"]
        if (upload.size or 0) > layout.MAX_UPLOAD_BYTES:
            limit = layout.MAX_UPLOAD_BYTES >> 30
            raise TooLarge(f"The file is larger than the limit of {limit} GB.")
        return upload
