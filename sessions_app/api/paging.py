"""The query parameters and the `next` address of a list."""

from typing import Annotated, Any

from django.http import HttpRequest
from pydantic import BeforeValidator, Field, ValidationInfo

from sessions_app.core.errors import UserError

MAX_PAGE_SIZE = 1000
_MAX_POSITION = 2**62


def _whole_number(maximum: int) -> BeforeValidator:
    def parse(given: Any, info: ValidationInfo) -> int:
        text, name = str(given), str(info.field_name).removesuffix("_")
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= maximum):
            raise UserError(f"{name} must be a whole number from 0 to {maximum}.")
        return int(text)

    return BeforeValidator(parse)


Position = Annotated[int, Field(ge=0, le=_MAX_POSITION), _whole_number(_MAX_POSITION)]
Limit = Annotated[
    int,
    Field(ge=0, le=MAX_PAGE_SIZE, description="The page's size; 0 for the route's default"),
    _whole_number(MAX_PAGE_SIZE),
]


def next_page_url(request: HttpRequest, **changes: int | str) -> str:
    query = request.GET.copy()
    for name, value in changes.items():
        query[name] = str(value)
    return request.build_absolute_uri(f"{request.path}?{query.urlencode()}")
