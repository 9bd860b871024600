"""The pairs that everyone got wrong. They show photos beside their values, so they stay inside the admin."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.urls import path

from studies.admin.access import page, study_view
from studies.analysis.contest import mark
from studies.analysis.doubts import MIN_PEOPLE, everyone_wrong, labels_in_doubt
from studies.models import Study
from studies.reports.records import read_study

PER_PAGE = 24


@study_view()
def gallery(request: HttpRequest, study: Study) -> HttpResponseBase:
    evidence = read_study(study, []).evidence
    contest = mark(evidence)
    wrong = everyone_wrong(evidence, contest)
    pages = Paginator(wrong.to_dict("records"), PER_PAGE).get_page(request.GET.get("page"))
    doubted = labels_in_doubt(evidence, contest, wrong).head(PER_PAGE).to_dict("records")
    names = [row["item"] for row in doubted] + [pair[side] for pair in pages for side in ("higher", "lower")]
    photos = {photo.item: photo for photo in study.dataset.photos.filter(item__in=names)}
    context = {
        "pages": pages,
        "pairs": [pair | {side: photos[pair[side]] for side in ("higher", "lower")} for pair in pages],
        "doubted": [row | {"photo": photos[row["item"]]} for row in doubted],
        "answered": len(contest.pairs),
        "models": len(evidence.models),
        "min_people": MIN_PEOPLE,
    }
    return page(request, "admin/study/gallery.html", "What everyone got wrong", study=study, **context)


urls = [path("studies/<int:pk>/gallery/", gallery, name="gallery")]
