from django.urls import path

from agents_app.actions.review.task import ACTIONS
from agents_app.views import (
    attempts,
    changes,
    connect,
    continuation,
    controls,
    diffs,
    new_session,
    permissions,
    review,
)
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
    path(f"{SESSION}changes/file/", diffs.file_diff, name="file-diff"),
    path(f"{SESSION}changes/look/", review.record_look, name="record-look"),
    path(f"{SESSION}changes/viewed/", review.mark_viewed, name="mark-viewed"),
    path(f"{SESSION}changes/comments/", review.add_comment, name="add-comment"),
    path(f"{SESSION}changes/comments/<str:comment_id>/", review.change_comment, name="comment"),
    path(f"{SESSION}changes/review/", review.send_review, name="send-review"),
    path(f"{SESSION}attach/", changes.attach, name="attach"),
    path(f"{SESSION}check/", review.run_check, name="run-check"),
    path(f"{SESSION}check/cancel/", review.cancel_check, name="cancel-check"),
    path(f"{SESSION}check/report/", review.report_check, name="report-check"),
    path(f"{SESSION}check/output/", review.check_output, name="check-output"),
    path(f"{SESSION}continue/", continuation.continue_session, name="continue"),
    path(f"{SESSION}schedule/", continuation.schedule, name="schedule"),
    path(f"{SESSION}unschedule/", continuation.unschedule, name="unschedule"),
    path("attempts/<str:group>/", attempts.compare, name="compare"),
    path("attempts/<str:group>/clean-up/", attempts.clean_up, name="clean-up-attempts"),
    *(
        path(f"{SESSION}changes/{action}/", changes.act, {"action": action}, name=action)
        for action in ACTIONS
    ),
]
