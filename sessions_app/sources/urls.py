from django.urls import path

from sessions_app.sources import views

urlpatterns = [path("sources/", views.sources)]
