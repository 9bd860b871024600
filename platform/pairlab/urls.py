from django.urls import include, path
from django.views.generic import RedirectView

from studies.views.health import health

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("health", health),
    path("admin/", include("studies.admin.urls")),
    path("", include("studies.views.urls")),
]
