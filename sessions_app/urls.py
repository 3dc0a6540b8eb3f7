from django.templatetags.static import static
from django.urls import path
from django.views.generic import RedirectView

from sessions_app.links import SESSION_ROUTE as SESSION
from sessions_app.live import event_consumer, page_consumer
from sessions_app.views import (
    blame,
    bundles,
    changed_files,
    entries,
    files,
    history,
    inbox,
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

ENTRY = f"{SESSION}entries/<int:seq>/"
RALPH_LIST = "ralph/<slug:list_id>/"
RALPH_RUN = f"{RALPH_LIST}<int:number>/"

urlpatterns = [
    path("", now.now_page, name="now"),
    path("sessions/", history.history_page, name="history"),
    path(SESSION, session.session_page, name="session"),
    path(f"{SESSION}timeline/", session.timeline_part, name="session-timeline"),
    path(f"{SESSION}slow-calls/", session.slow_calls_part, name="session-slow-calls"),
    path(f"{SESSION}files/", session.files_part, name="session-files"),
    path(f"{SESSION}edits/", changed_files.file_edits_part, name="session-edits"),
    path(f"{SESSION}rename/", user_edits.rename, name="session-rename"),
    path(f"{SESSION}star/", user_edits.star, name="session-star"),
    path(f"{SESSION}read/", inbox.mark_read, name="session-read"),
    path(f"{SESSION}dismiss/", inbox.dismiss, name="session-dismiss"),
    path(f"{SESSION}delete/", user_edits.delete, name="session-delete"),
    path(f"{SESSION}entries/", entries.entries_part, name="session-entries"),
    path(f"{SESSION}gap/", entries.gap_part, name="session-gap"),
    path(f"{SESSION}seek/", jumps.seek, name="session-seek"),
    path(f"{SESSION}export/", bundles.export_menu, name="session-export"),
    path(f"{SESSION}export/preview/", bundles.export_preview, name="session-export-preview"),
    path(f"{SESSION}patch/", bundles.patch_page, name="session-patch"),
    path(f"{SESSION}PATCH.diff", bundles.patch_file, name="session-patch-file"),
    path(f"{ENTRY}raw/", entries.raw_record, name="entry-raw"),
    path(f"{ENTRY}sections/<int:number>/", entries.section_part, name="entry-section"),
    path(f"{ENTRY}images/<int:number>/", entries.image, name="entry-image"),
    # Browsers ask for it when they show something that is not a page.
    path("favicon.ico", RedirectView.as_view(url=static("css/logo.svg")), name="favicon"),
    path("files/blame/", blame.blame_page, name="blame"),
    path("inbox/read/", inbox.mark_all_read, name="mark-all-read"),
    path("inbox/palette/", inbox.palette_part, name="palette"),
    path("search/", search.search_page, name="search"),
    path("usage/", usage.usage_page, name="usage"),
    path("usage.csv", usage.usage_download, name="usage-csv"),
    path("files/", files.files_page, name="files"),
    path("projects/", projects.projects_page, name="projects"),
    path("import/", bundles.import_page, name="import"),
    path("ralph/", ralph.all_lists, name="ralph"),
    path(RALPH_LIST, ralph.one_list, name="ralph-list"),
    path(f"{RALPH_LIST}inspect.json", ralph.download_inspection, name="ralph-list-inspect"),
    path(RALPH_RUN, ralph.one_run, name="ralph-run"),
    path(f"{RALPH_RUN}inspect.json", ralph.download_inspection, name="ralph-run-inspect"),
    path("sources/", sources.sources, name="sources"),
]

websocket_urlpatterns = [
    path("api/events", event_consumer.EventConsumer.as_asgi(), name="events"),
    path("live/", page_consumer.PageConsumer.as_asgi(), name="live"),
]
