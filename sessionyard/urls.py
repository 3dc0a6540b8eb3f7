from django.apps import apps
from django.urls import include, path

from sessions_app.urls import websocket_urlpatterns
from sessionyard.api import api_urls

__all__ = ["urlpatterns", "websocket_urlpatterns"]

urlpatterns = [path("api/", api_urls()), path("", include("sessions_app.urls"))]
if apps.is_installed("agents_app"):
    urlpatterns.append(path("", include("agents_app.urls")))

handler400 = "sessionyard.failures.bad_request"
handler404 = "sessionyard.failures.not_found"
handler500 = "sessionyard.failures.server_error"
