from django.urls import path

from agents_app.views import changes, controls, new_session, permissions

SESSION = "sessions/<str:reference>"

urlpatterns = [
    path("new/", new_session.new_session),
    path("new/start/", new_session.start),
    path("new/agent/", new_session.agent_options),
    path("new/directory/", new_session.directory_options),
    path("new/adapter/<str:agent>/", new_session.install_adapter),
    path(f"{SESSION}/cancel/", controls.cancel),
    path(f"{SESSION}/interrupt/", controls.interrupt),
    path(f"{SESSION}/pause/", controls.pause),
    path(f"{SESSION}/complete/", controls.complete),
    path(f"{SESSION}/resume/", controls.resume),
    path(f"{SESSION}/send/", controls.send),
    path(f"{SESSION}/fork/", controls.fork),
    path(f"{SESSION}/withdraw/<str:message_id>/", controls.withdraw),
    path(f"{SESSION}/answer/<str:request_id>/", controls.answer),
    path(f"{SESSION}/permissions/", permissions.change),
    path(f"{SESSION}/follow/", controls.follow),
    path(f"{SESSION}/delegate/", new_session.delegate),
    path(f"{SESSION}/panel/", changes.panel),
    path(f"{SESSION}/changes/", changes.page),
    path(f"api/{SESSION}/changes", changes.api_changes),
]
for action in changes.ACTIONS:
    urlpatterns += [
        path(f"{SESSION}/changes/{action}/", changes.act, {"action": action}),
        path(f"api/{SESSION}/{action}", changes.api_act, {"action": action}),
    ]
