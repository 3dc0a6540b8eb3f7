from django.urls import path

from sessions_app.insights import files, projects, search, usage

urlpatterns = [
    path("search/", search.search_page),
    path("usage/", usage.usage_page),
    path("usage.csv", usage.usage_download),
    path("files/", files.files_page),
    path("projects/", projects.projects_page),
]
