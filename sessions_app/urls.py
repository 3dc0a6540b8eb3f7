from django.urls import path

from sessions_app.live import page_consumer
from sessions_app.views import (
    bundles,
    changed_files,
    entries,
    files,
    history,
    jumps,
    now,
    projects,
    ralph,
    search,
    session,
    sources,
    usage,
    user_edits,
)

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
    path(f"{_SESSION}rename/", user_edits.rename),
    path(f"{_SESSION}star/", user_edits.star),
    path(f"{_SESSION}delete/", user_edits.delete),
    path(f"{_SESSION}entries/", entries.entries_part),
    path(f"{_SESSION}gap/", entries.gap_part),
    path(f"{_SESSION}seek/", jumps.seek),
    path(f"{_ENTRY}raw/", entries.raw_record),
    path(f"{_ENTRY}sections/<int:number>/", entries.section_part),
    path(f"{_ENTRY}images/<int:number>/", entries.image),
    path("search/", search.search_page),
    path("usage/", usage.usage_page),
    path("usage.csv", usage.usage_download),
    path("files/", files.files_page),
    path("projects/", projects.projects_page),
    path("api/sessions/<str:reference>/bundle.zip", bundles.bundle_zip),
    path("api/sessions/<str:reference>/transcript.md", bundles.transcript_markdown),
    path("api/sessions/<str:reference>/transcript.html", bundles.transcript_page),
    path("sessions/<str:reference>/export/", bundles.export_menu),
    path("sessions/<str:reference>/export/preview/", bundles.export_preview),
    path("sessions/<str:reference>/patch/", bundles.patch_page),
    path("sessions/<str:reference>/PATCH.diff", bundles.patch_file),
    path("import/", bundles.import_page),
    path("ralph/", ralph.all_lists),
    path("ralph/<slug:list_id>/", ralph.one_list),
    path("ralph/<slug:list_id>/inspect.json", ralph.download_inspection),
    path("ralph/<slug:list_id>/<int:number>/", ralph.one_run),
    path("ralph/<slug:list_id>/<int:number>/inspect.json", ralph.download_inspection),
    path("sources/", sources.sources),
]

websocket_urlpatterns = [path("live/", page_consumer.PageConsumer.as_asgi())]
