"""Reading the controls' forms, and answering htmx."""

import json
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from pydantic import BaseModel, ValidationError

from sessions_app.core.errors import UserError, describe_validation_error
from sessions_app.models import Session

InputT = TypeVar("InputT", bound=BaseModel)


def parse_form(request: HttpRequest, model: type[InputT], **overrides: Any) -> InputT:
    """For forms whose fields the page fills in; `forms` has those that need plain messages."""
    given = {name: value for name, value in request.POST.items() if value}
    fields = {name: value for name, value in given.items() if name in model.model_fields}
    try:
        return model.model_validate(fields | overrides)
    except ValidationError as error:
        raise UserError(describe_validation_error(error)) from None


def done(toast: str = "", **events: object) -> HttpResponse:
    """Nothing to swap in: the page follows the session by itself."""
    triggers = events | ({"toast": toast} if toast else {})
    return HttpResponse(status=204, headers={"HX-Trigger": json.dumps(triggers)})


def go_to(session: Session, **events: object) -> HttpResponse:
    response = done("", **events)
    response["HX-Redirect"] = f"/sessions/{session.id}/"
    return response


async def dialog(request: HttpRequest, name: str, **context: object) -> HttpResponse:
    return await sync_to_async(render)(request, f"agents/dialogs/{name}.html", context)
