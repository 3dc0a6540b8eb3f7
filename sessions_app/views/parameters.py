"""A page's query string, checked."""

from dataclasses import dataclass
from typing import Annotated, Self

from django.http import HttpRequest, QueryDict
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sessions_app.core.errors import UserError, describe_validation_error
from sessions_app.http import whole_number

Position = Annotated[int, Field(ge=0, lt=2**62)]


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        """An empty value, as a form sends it, counts as left out."""
        try:
            return cls.model_validate({name: value for name, value in query.items() if value})
        except ValidationError as error:
            raise UserError(describe_validation_error(error)) from None


@dataclass(frozen=True)
class PageRange:
    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def previous(self) -> int:
        return max(0, self.offset - self.size)


def requested_range(request: HttpRequest, size: int) -> PageRange:
    return PageRange(whole_number(request, "offset", 0), size)
