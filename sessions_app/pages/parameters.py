"""A page's query string, checked."""

from typing import Annotated, Self

from django.http import QueryDict
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sessions_app.errors import Refusal, describe

Position = Annotated[int, Field(ge=0, lt=2**62)]


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        """An empty value, as a form sends it, counts as left out."""
        try:
            return cls.model_validate({name: value for name, value in query.items() if value})
        except ValidationError as error:
            raise Refusal(describe(error)) from None
