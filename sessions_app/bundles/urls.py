from django.urls import path

from sessions_app.bundles import views

urlpatterns = [
    path("api/sessions/<str:reference>/bundle.zip", views.bundle_zip),
    path("api/sessions/<str:reference>/transcript.md", views.transcript_markdown),
    path("api/sessions/<str:reference>/transcript.html", views.transcript_page),
    path("sessions/<str:reference>/export/", views.export_menu),
    path("sessions/<str:reference>/export/preview/", views.export_preview),
    path("sessions/<str:reference>/patch/", views.patch_page),
    path("sessions/<str:reference>/PATCH.diff", views.patch_file),
    path("import/", views.import_page),
]
