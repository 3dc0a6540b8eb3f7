from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from agents_app import api as driving
from sessions_app import api as reading
from sessions_app.http import allow
from sessions_app.live.event_consumer import EventConsumer
from sessions_app.urls import websocket_urlpatterns as page_sockets


def _read_or_write(
    read: Callable[..., HttpResponse], write: Callable[..., Awaitable[HttpResponse]]
) -> Callable[..., Any]:
    """One path whose GET and POST belong to different apps."""

    @allow("GET", "POST")
    async def view(request: HttpRequest, **arguments: str) -> HttpResponse:
        handle = write if request.method == "POST" else sync_to_async(read)
        return await handle(request, **arguments)

    return view


urlpatterns = [
    path("api/sessions", _read_or_write(reading.list_sessions, driving.start_session)),
    path("api/sessions/<reference>", reading.show_session),
    path(
        "api/sessions/<reference>/messages",
        _read_or_write(reading.list_messages, driving.send_message),
    ),
    path("api/search", reading.search),
    path("api/index", reading.index),
    path("", include("sessions_app.urls")),
    path("", include("agents_app.urls")),
    path("", include("agents_app.views.urls")),
]

websocket_urlpatterns = [path("api/events", EventConsumer.as_asgi()), *page_sockets]

handler400 = "sessionyard.failures.bad_request"
handler404 = "sessionyard.failures.not_found"
handler500 = "sessionyard.failures.server_error"
