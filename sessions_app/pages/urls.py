from django.urls import path

from sessions_app.pages import changed_files, entries, history, jumps, keeping, live, now, session

_SESSION = "sessions/<str:reference>/"
_ENTRY = f"{_SESSION}entries/<int:seq>/"

urlpatterns = [
    path("", now.now_page),
    path("sessions/", history.history_page),
    path(_SESSION, session.session_page),
    path(f"{_SESSION}timeline/", session.timeline_part),
    path(f"{_SESSION}slow-calls/", session.slow_calls_part),
    path(f"{_SESSION}files/", session.files_part),
    path(f"{_SESSION}edits/", changed_files.file_edits_part),
    path(f"{_SESSION}rename/", keeping.rename),
    path(f"{_SESSION}star/", keeping.star),
    path(f"{_SESSION}delete/", keeping.delete),
    path(f"{_SESSION}entries/", entries.entries_part),
    path(f"{_SESSION}gap/", entries.gap_part),
    path(f"{_SESSION}seek/", jumps.seek),
    path(f"{_ENTRY}raw/", entries.raw_record),
    path(f"{_ENTRY}sections/<int:number>/", entries.section_part),
    path(f"{_ENTRY}images/<int:number>/", entries.image),
]

websocket_urlpatterns = [path("live/", live.PageConsumer.as_asgi())]
