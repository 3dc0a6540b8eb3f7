"""What the views of every app share."""

from typing import Any, Self

from django import forms
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods
from django_htmx.middleware import HtmxDetails

from sessions_app.core.errors import UserError

# For a view that shows a form and takes it.
require_safe_or_post = require_http_methods(["GET", "HEAD", "POST"])


class HtmxRequest(HttpRequest):
    """For type checking: a request that has passed django-htmx's middleware."""

    htmx: HtmxDetails


class Form(forms.Form):
    @classmethod
    def read(cls, request: HttpRequest, **options: Any) -> Self:
        """The valid form of a POST."""
        return cls(request.POST, request.FILES, **options).validated()

    def validated(self) -> Self:
        """Raises the form's errors as one UserError, which the page shows."""
        if not self.is_valid():
            raise UserError(" ".join(str(text) for each in self.errors.values() for text in each))
        return self

    def filled_in(self) -> dict[str, Any]:
        """The cleaned data without the fields that were left empty, which keep their defaults."""
        return {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}


def one_message(message: str) -> dict[str, str]:
    """`error_messages` for a field that says the same whatever is wrong."""
    codes = ("required", "invalid", "invalid_choice", "min_value", "max_value", "max_length")
    return dict.fromkeys(codes, message)


# For hidden fields, which only the page itself fills in.
STALE_PAGE = one_message("The page is out of date; reload it.")
