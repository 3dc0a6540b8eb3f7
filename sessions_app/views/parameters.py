"""Parse a page's query string, and the range of a list that it asks for."""

from dataclasses import dataclass
from typing import Annotated, Self

from django.http import HttpRequest, QueryDict
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sessions_app.core.errors import UserError, describe_validation_error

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


class PageParameters(Parameters):
    offset: Position = 0


def requested_range(request: HttpRequest, size: int) -> PageRange:
    return PageRange(PageParameters.read(request.GET).offset, size)
