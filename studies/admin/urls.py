from django.urls import URLPattern, path

from studies.admin import (
    amendments,
    benchmarks,
    conditions,
    contestants,
    datasets,
    erasure,
    gallery,
    home,
    overview,
    own_pairs,
    protocol,
    recruiting,
    reports,
    study_setup,
    teams,
    wording,
)
from studies.admin.site import site

app_name = "admin"

pages = [
    path("", home.index, name="index"),
    path("datasets/", datasets.index, name="datasets"),
    path("datasets/new/", datasets.upload, name="upload"),
    path("datasets/<int:pk>/", datasets.detail, name="dataset"),
    path("datasets/<int:pk>/read/", datasets.read_again, name="read_again"),
    path("datasets/<int:pk>/delete/", datasets.delete, name="delete_dataset"),
    path("datasets/<int:pk>/left-out.csv", datasets.left_out, name="left_out"),
    path("datasets/<int:pk>/photos/<int:photo_id>/<str:crop>.jpg", datasets.photo, name="photo"),
    path("datasets/<int:pk>/new-study/", home.new, name="new_study"),
    path("studies/new/", home.choose_dataset, name="choose_dataset"),
    path("studies/<int:pk>/", overview.overview, name="study"),
    path("studies/<int:pk>/copy/", home.copy, name="copy"),
    path("studies/<int:pk>/study.toml", home.as_file, name="study_file"),
    path("studies/<int:pk>/preview/", overview.preview, name="preview"),
    path("studies/<int:pk>/rehearse/", overview.rehearse, name="rehearse"),
    path("studies/<int:pk>/pause/", overview.pause, name="pause"),
    path("studies/<int:pk>/resume/", overview.resume, name="resume"),
    path("studies/<int:pk>/close/", overview.close, name="close"),
    path("studies/<int:pk>/delete/", overview.delete, name="delete_study"),
    path("studies/<int:pk>/settings/", study_setup.settings, name="settings"),
    path("studies/<int:pk>/pairs/", study_setup.pairs, name="pairs"),
    path("studies/<int:pk>/redesign/", study_setup.redesign, name="redesign"),
    path("studies/<int:pk>/plan/", study_setup.plan, name="plan"),
    path("studies/<int:pk>/report/", reports.index, name="report"),
    path("studies/<int:pk>/report/<str:name>", reports.file, name="report_file"),
    path("teams/", teams.index, name="teams"),
    path("teams/<int:pk>/", teams.detail, name="team"),
    path("teams/<int:pk>/members/<int:member_id>/", teams.member, name="member"),
    path("teams/<int:pk>/log/", teams.log, name="team_log"),
    *contestants.urls,
    *benchmarks.urls,
    *recruiting.urls,
    *protocol.urls,
    *amendments.urls,
    *conditions.urls,
    *gallery.urls,
    *own_pairs.urls,
    *wording.urls,
    *erasure.urls,
]

# Django's other admin routes look up any model by id, and know nothing of teams.
OF_LOGINS = {"login", "logout", "password_change", "password_change_done"}
urlpatterns = [
    *(route for route in site.get_urls() if getattr(route, "name", None) in OF_LOGINS),
    *(URLPattern(one.pattern, site.admin_view(one.callback), one.default_args, one.name) for one in pages),
]
