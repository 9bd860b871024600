"""The models entered in a study, their scoring, and the endpoints that they can be asked at."""

import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from django.contrib import messages
from django.db.models import Exists, F, OuterRef
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from studies.admin.access import download, page, posted, study_view
from studies.admin.contestant_forms import AnsweringForm, PredictingForm
from studies.errors import Refusal
from studies.jobs import queue
from studies.models import Contestant, Endpoint, Job, ModelAnswer, Role, Study
from studies.scoring import answering, contestants, endpoints
from studies.scoring import control as scoring


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    asking = "answering" in request.POST
    form = PredictingForm(study, *(() if asking else posted(request)))
    answering_form = AnsweringForm(study, *(posted(request) if asking else ()))
    submitted = answering_form if asking else form
    if submitted.is_valid():
        try:
            submitted.enter()
        except Refusal as refusal:
            submitted.add_error(None, str(refusal))
        else:
            return _score(study)
    answered = Exists(ModelAnswer.objects.filter(contestant=OuterRef("pk")))
    entered = study.contestants.annotate(fitted_id=F("fitted__pk"), has_answers=answered)
    waiting = [contestant for contestant in entered if contestant.state == Contestant.State.WAITING]
    context = {
        "form": form,
        "answering_form": answering_form,
        "models": entered,
        "proposals": list(filter(None, map(answering.proposal, waiting))),
        "consents": study.dataset.sharing_consents.exclude(endpoint=None).select_related("endpoint"),
        "scoring": scoring.status(study),
        "job": queue.latest(study).get(Job.Kind.SCORE),
    }
    return page(request, "admin/study/models.html", "Models", study=study, **context)


@require_POST
@study_view()
def score(request: HttpRequest, study: Study) -> HttpResponseBase:
    if "cancel" not in request.POST:
        return _score(study)
    scoring.cancel(study)
    return redirect("admin:models", study.pk)


@require_POST
@study_view()
def change(request: HttpRequest, study: Study, model_id: int) -> HttpResponseBase:
    contestant = get_object_or_404(study.contestants, pk=model_id)
    if "remove" in request.POST:
        contestants.remove_contestant(contestant, request.user)
    else:
        contestants.make_primary(contestant)
    return redirect("admin:models", study.pk)


@study_view()
def fitted(request: HttpRequest, study: Study, model_id: int) -> HttpResponseBase:
    contestant = get_object_or_404(study.contestants, pk=model_id)
    if not (data := contestants.export_fitted(contestant)):
        raise Http404
    return download(request, study, f"{slugify(contestant.name) or 'model'}.npz", data)


@require_POST
@study_view(post=Role.OWNER)
def confirm_requests(request: HttpRequest, study: Study, model_id: int) -> HttpResponseBase:
    contestant = get_object_or_404(study.contestants, pk=model_id)
    answering.confirm(contestant, request.POST.get("requests", ""), request.POST.get("statement", ""), request.user)
    return redirect("admin:models", study.pk)


@require_POST
@study_view(post=Role.OWNER)
def withdraw_consent(request: HttpRequest, study: Study) -> HttpResponseBase:
    endpoints.withdraw_consent(study.dataset, endpoints.named(request.POST.get("endpoint", "")), request.user)
    return redirect("admin:models", study.pk)


@require_POST
@study_view(post=Role.OWNER)
def export_trials(request: HttpRequest, study: Study) -> HttpResponseBase:
    with TemporaryDirectory() as folder:
        endpoints.export_trials(study, Path(folder), request.POST.get("statement", ""), request.user)
        file = TemporaryFile()  # noqa: SIM115  The reply closes it.
        with zipfile.ZipFile(file, "w") as archive:
            for member in sorted(Path(folder).rglob("*")):
                archive.write(member, member.relative_to(folder))
    file.seek(0)
    return download(request, study, "trials.zip", file)


def endpoint_list(request: HttpRequest) -> HttpResponseBase:
    chosen = Endpoint.objects.filter(name=request.GET.get("name", "")).first()
    removing = chosen and "remove" in request.POST
    form = endpoints.EndpointForm(None if removing else posted(request)[0], instance=chosen)
    try:
        if chosen and removing:
            endpoints.remove(chosen, request.user)
            return redirect("admin:endpoints")
        if form.is_valid():
            endpoints.save(form, request.user)
            return redirect("admin:endpoints")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return page(request, "admin/endpoints.html", "Endpoints", form=form, chosen=chosen, listed=Endpoint.objects.all())


def _score(study: Study) -> HttpResponseBase:
    if study.state != Study.State.DRAFT:
        queue.start(Job.Kind.SCORE, study, restart=True)
    return redirect("admin:models", study.pk)


urls = [
    path("endpoints/", endpoint_list, name="endpoints"),
    path("studies/<int:pk>/models/", index, name="models"),
    path("studies/<int:pk>/models/score/", score, name="score"),
    path("studies/<int:pk>/models/trials/", export_trials, name="trials"),
    path("studies/<int:pk>/models/consent/", withdraw_consent, name="withdraw_consent"),
    path("studies/<int:pk>/models/<int:model_id>/", change, name="model"),
    path("studies/<int:pk>/models/<int:model_id>/requests/", confirm_requests, name="confirm_requests"),
    path("studies/<int:pk>/models/<int:model_id>/fitted.npz", fitted, name="fitted"),
]
