from django.urls import path

from agents_app.controls import changes, driving, permissions, starting

SESSION = "sessions/<str:reference>"

urlpatterns = [
    path("new/", starting.new_session),
    path("new/start/", starting.start),
    path("new/agent/", starting.agent_options),
    path("new/directory/", starting.directory_options),
    path("new/adapter/<str:agent>/", starting.install_adapter),
    path(f"{SESSION}/cancel/", driving.cancel),
    path(f"{SESSION}/interrupt/", driving.interrupt),
    path(f"{SESSION}/pause/", driving.pause),
    path(f"{SESSION}/complete/", driving.complete),
    path(f"{SESSION}/resume/", driving.resume),
    path(f"{SESSION}/send/", driving.send),
    path(f"{SESSION}/fork/", driving.fork),
    path(f"{SESSION}/withdraw/<str:message_id>/", driving.withdraw),
    path(f"{SESSION}/answer/<str:request_id>/", driving.answer),
    path(f"{SESSION}/permissions/", permissions.change),
    path(f"{SESSION}/follow/", driving.follow),
    path(f"{SESSION}/delegate/", starting.delegate),
    path(f"{SESSION}/panel/", changes.panel),
    path(f"{SESSION}/changes/", changes.page),
    path(f"api/{SESSION}/changes", changes.api_changes),
]
for action in changes.ACTIONS:
    urlpatterns += [
        path(f"{SESSION}/changes/{action}/", changes.act, {"action": action}),
        path(f"api/{SESSION}/{action}", changes.api_act, {"action": action}),
    ]
