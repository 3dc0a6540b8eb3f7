"""Reading the controls' forms, and answering htmx."""

import base64
import json
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from pydantic import BaseModel, ValidationError

from agents_app.inputs import MAX_IMAGE_BYTES
from sessions_app.errors import Refusal, TooLarge, describe
from sessions_app.models import Session

InputT = TypeVar("InputT", bound=BaseModel)


def parse_form(request: HttpRequest, model: type[InputT], **overrides: Any) -> InputT:
    """A field that was left empty has its default. Uploads are the input's images."""
    fields: dict[str, Any] = {name: value for name, value in request.POST.items() if value}
    fields["images"] = []
    for upload in request.FILES.getlist("images"):
        if (upload.size or 0) > MAX_IMAGE_BYTES:
            raise TooLarge(f"An image may have at most {MAX_IMAGE_BYTES >> 20} MB")
        data = base64.b64encode(upload.read()).decode()
        fields["images"].append({"media_type": upload.content_type, "data": data})
    fields = {name: value for name, value in fields.items() if name in model.model_fields}
    try:
        return model.model_validate(fields | overrides)
    except ValidationError as error:
        raise Refusal(describe(error)) from None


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
