from django.urls import path

from sessions_app.ralph import views

urlpatterns = [
    path("ralph/", views.all_lists),
    path("ralph/<slug:list_id>/", views.one_list),
    path("ralph/<slug:list_id>/inspect.json", views.download_inspection),
    path("ralph/<slug:list_id>/<int:number>/", views.one_run),
    path("ralph/<slug:list_id>/<int:number>/inspect.json", views.download_inspection),
]
