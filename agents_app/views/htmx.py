"""Responses to htmx requests."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from sessions_app.links import session_url
from sessions_app.models import Session


def done(toast: str = "", **events: object) -> HttpResponse:
    """An empty response that raises events in the page, which updates over its websocket."""
    return trigger(HttpResponse(status=204), **events, **({"toast": toast} if toast else {}))


def go_to(session: Session, **events: object) -> HttpResponse:
    return trigger(HttpResponseClientRedirect(session_url(session.id)), **events)


def trigger(response: HttpResponse, **events: object) -> HttpResponse:
    for name, value in events.items():
        trigger_client_event(response, name, {"value": value})
    return response


async def dialog(request: HttpRequest, name: str, **context: object) -> HttpResponse:
    return await sync_to_async(render)(request, f"agents/dialogs/{name}.html", context)
