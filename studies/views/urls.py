from django.urls import path, re_path
from django.views.generic import RedirectView

from studies.views import api, task

app_name = "task"
urlpatterns = [
    path("t/answers", api.store_answers),
    re_path(
        r"^t/photo/(?P<token>[^/]+)/(?P<stage>practice|trial)/(?P<position>[0-9]{1,4})/(?P<side>left|right)$",
        api.photo,
    ),
    path("t/consent", api.consent),
    path("t/finish", api.finish),
    path("t/state", api.state),
    path("t/about", api.about),
    path("t/withdraw", api.withdraw),
    path("t/decline", api.decline),
    path("s/<slug:key>/", task.arrive, name="arrive"),
    re_path(r"^s/(?P<key>[\w-]+)/(?P<personal>[0-9a-f]{32})/$", task.arrive, name="personal"),
    # Mail programs often drop a link's last slash.
    re_path(r"^s/(?P<link>[\w-]+(/[0-9a-f]{32})?)$", RedirectView.as_view(url="/s/%(link)s/", query_string=True)),
]
