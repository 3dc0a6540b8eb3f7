from django.urls import path

from agents_app.views import changes, connect, controls, new_session, permissions
from sessions_app.links import SESSION_ROUTE as SESSION

app_name = "agents"

urlpatterns = [
    path("connect/", connect.connect, name="connect"),
    path("new/", new_session.new_session, name="new"),
    path("new/start/", new_session.start, name="start"),
    path("new/agent/", new_session.agent_options, name="agent-options"),
    path("new/directory/", new_session.directory_options, name="directory-options"),
    path("new/adapter/<path:agent>/", new_session.install_adapter, name="install-adapter"),
    path(f"{SESSION}cancel/", controls.cancel, name="cancel"),
    path(f"{SESSION}end-program/", controls.end_program, name="end-program"),
    path(f"{SESSION}show-in-terminal/", controls.show_in_terminal, name="show-in-terminal"),
    path(f"{SESSION}pause/", controls.pause, name="pause"),
    path(f"{SESSION}complete/", controls.complete, name="complete"),
    path(f"{SESSION}resume/", controls.resume, name="resume"),
    path(f"{SESSION}send/", controls.send, name="send"),
    path(f"{SESSION}fork/", controls.fork, name="fork"),
    path(f"{SESSION}withdraw/<str:message_id>/", controls.withdraw, name="withdraw"),
    path(f"{SESSION}answer/<str:request_id>/", controls.answer, name="answer"),
    path(f"{SESSION}permissions/", permissions.change, name="permissions"),
    path(f"{SESSION}follow/", controls.follow, name="follow"),
    path(f"{SESSION}delegate/", new_session.delegate, name="delegate"),
    path(f"{SESSION}panel/", changes.panel, name="panel"),
    path(f"{SESSION}changes/", changes.page, name="changes"),
    *(
        path(f"{SESSION}changes/{action}/", changes.act, {"action": action}, name=action)
        for action in changes.ACTIONS
    ),
]
