from django.urls import path

from agents_app import api

SESSION = "api/sessions/<str:reference>"

urlpatterns = [
    path(f"{SESSION}/cancel", api.cancel),
    path(f"{SESSION}/pause", api.pause),
    path(f"{SESSION}/resume", api.resume),
    path(f"{SESSION}/complete", api.complete),
    path(f"{SESSION}/fork", api.fork),
    path(f"{SESSION}/permissions/<str:request_id>", api.answer),
    path(f"{SESSION}/queue/<str:message_id>/withdraw", api.withdraw),
]
