from django.urls import path, re_path
from django.views.generic import RedirectView

from studies.views import api, task

app_name = "task"
urlpatterns = [
    path("t/answers", api.store_answers),
    path("t/photos", api.photos),
    path("t/shown", api.shown),
    path("t/visit", api.visit),
    path("t/consent", api.consent),
    path("t/decline", api.decline),
    path("t/dots", api.dots),
    path("t/motion", api.answer_motion),
    path("t/finish", api.finish),
    path("t/about", api.about),
    path("t/withdraw", api.withdraw),
    path("s/<slug:key>/", task.arrive, name="arrive"),
    re_path(r"^s/(?P<key>[\w-]+)/(?P<personal>[0-9a-f]{32})/$", task.arrive, name="personal"),
    # Mail programs often drop a link's last slash.
    re_path(r"^s/(?P<link>[\w-]+(/[0-9a-f]{32})?)$", RedirectView.as_view(url="/s/%(link)s/", query_string=True)),
    re_path(r"^s/(?P<key>.*)$", task.arrive),  # A link that was cut short, which the page explains.
]
