"""A study's settings, its pairs and its plan."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from studies.admin.access import page, posted, study_view
from studies.admin.grids import bin_label, cell_grid
from studies.jobs import queue
from studies.lifecycle import editing
from studies.models import Job, Pair, Role, Study
from studies.participation.texts import texts_of
from studies.scoring import crops

Kind = Job.Kind
HEADINGS = {"task": "The task", "quality": "Quality checks", "analysis": "Analysis", "ethics": "Ethics"}


class SettingsForm(forms.ModelForm):
    """Base of the two settings forms. A setting that may not change is shown, but ignored if it is sent."""

    def __init__(self, request: HttpRequest, study: Study) -> None:
        # The form writes into its instance, which must not change what the page says is stored.
        super().__init__(*posted(request), instance=Study.objects.get(pk=study.pk))
        columns = {name: name for name in study.dataset.group_columns}
        default = "gender" if "gender" in columns else "none, as the dataset has no gender column"
        self._offer("group", {"": f"Automatic: {default}", **columns, "none": "None: pool everyone"})
        self._offer("audit_group", {"": "No audit", **columns})
        editor = study.dataset.team.role_of(request.user) >= Role.EDITOR
        for name, field in self.fields.items():
            field.disabled = not (editor and editing.may_change(study, name))
        # The standard texts are shown for editing, and stay standard unless they are edited.
        self.initial.update(vars(texts_of(study)))

    def _offer(self, name: str, choices: dict[str, str]) -> None:
        if name in self.fields:
            stored = {self.initial[name]: self.initial[name]} if self.initial[name] not in choices else {}
            self.fields[name] = forms.ChoiceField(
                label=self.fields[name].label, choices=choices | stored, required=False
            )

    def apply(self, study: Study) -> None:
        sent = {name: self.cleaned_data[name] for name in self.changed_data}
        sent |= {name: text.replace("\r\n", "\n") for name, text in sent.items() if isinstance(text, str)}
        editing.change(study, {name: value for name, value in sent.items() if value != self.initial[name]})


class PairsForm(SettingsForm):
    class Meta:
        model = Study
        fields = Study.SECTIONS["pairs"]


class TaskForm(SettingsForm):
    class Meta:
        model = Study
        fields = ["name", *(name for section in HEADINGS for name in Study.SECTIONS[section])]


class PlanForm(forms.Form):
    precision = forms.FloatField(
        label="Wanted precision, ± points", required=False, min_value=0.1, max_value=50,
        help_text="Optional. Of the difference between people and the model. The cheapest design for it is shown.",
    )  # fmt: skip
    overall = forms.BooleanField(label="Over all pairs, not in each bin", required=False)


@study_view()
def settings(request: HttpRequest, study: Study) -> HttpResponseBase:
    form = TaskForm(request, study)
    if form.is_valid():
        form.apply(study)
        messages.success(request, "The settings are saved.")
        return redirect("admin:settings", study.pk)
    sections = {HEADINGS[key]: [form[name] for name in Study.SECTIONS[key]] for key in HEADINGS}
    return page(request, "admin/study/settings.html", "Settings", study=study, form=form, sections=sections)


@study_view()
def pairs(request: HttpRequest, study: Study) -> HttpResponseBase:
    form = PairsForm(request, study)
    if form.is_valid():
        form.apply(study)
        if "build" in request.POST:
            queue.start(Kind.PREPARE, study)
        return redirect("admin:pairs", study.pk)
    latest = queue.latest(study)
    draft = study.state == Study.State.DRAFT
    context = _capacity(study, latest.get(Kind.CAPACITY)) if draft else _browse(request, study)
    own = [job for job in latest.values() if job.kind in (Kind.CAPACITY, Kind.PREPARE, Kind.REOPEN)]
    context["job"] = max(own, key=lambda job: (job.open, job.pk), default=None)
    context["face_share"] = crops.face_share(study.dataset)
    return page(request, "admin/study/pairs.html", "Pairs", study=study, form=form, **context)


@require_POST
@study_view()
def redesign(request: HttpRequest, study: Study) -> HttpResponseBase:
    editing.redesign(study)
    return redirect("admin:pairs", study.pk)


@study_view()
def plan(request: HttpRequest, study: Study) -> HttpResponseBase:
    job = queue.latest(study).get(Kind.PLAN)
    found = _fresh(study, job)
    if "adopt" in request.POST and found.get("recommended"):
        editing.change(study, found["recommended"])
        return redirect("admin:pairs", study.pk)
    form = PlanForm(*posted(request), initial=job.options if job else {})
    if form.is_valid():
        queue.start(Kind.PLAN, study, restart=True, **form.cleaned_data)
        return redirect("admin:plan", study.pk)
    return page(request, "admin/study/plan.html", "Plan", study=study, job=job, plan=found, form=form)


def _fresh(study: Study, job: Job | None) -> dict[str, Any]:
    """A job's result, if it was worked out for the study's present design."""
    result = job.result if job else {}
    then = result.get("settings", {})
    texts = vars(texts_of(study))  # A launch fills these in.
    return result if all(then.get(name) == now for name, now in study.settings().items() if name not in texts) else {}


def _capacity(study: Study, job: Job | None) -> dict[str, Any]:
    cells = _fresh(study, job).get("cells", [])
    return {
        "grid": cell_grid(cells),
        "cells": len(cells),
        "short": sum(cell[3] < study.per_cell for cell in cells),
        "fits": min((cell[3] for cell in cells), default=0),
        "total": len(cells) * study.per_cell,
    }


def _browse(request: HttpRequest, study: Study) -> dict[str, Any]:
    """Scored pairs are numbered cell by cell, so neither a page nor a filter reads the others."""
    scored = study.pairs.filter(kind=Pair.Kind.SCORED)
    rows = scored.order_by("number").values_list("number", "category", "bin_low", "bin_high")
    by_cell: dict[tuple[Any, ...], Any] = {}
    every: Sequence[int]
    if study.pilot_blocks or study.amendments.exists():  # Then the cells are uneven, or the numbers have gaps.
        every = [row[0] for row in rows]
        for row in rows:
            by_cell.setdefault(row[1:], []).append(row[0])
    else:
        every = range(1, (scored.order_by("-number").values_list("number", flat=True).first() or 0) + 1)
        for row in rows.filter(number__in=every[:: study.per_cell]):
            by_cell[row[1:]] = range(row[0], row[0] + study.per_cell)
    cells = {str(numbers[0]): f"{cell[0]}, {bin_label(cell[1:])}" for cell, numbers in by_cell.items()}
    chosen, total = request.GET.get("cell", ""), len(every)
    numbers = next((numbers for numbers in by_cell.values() if str(numbers[0]) == chosen), every)
    found = Paginator(numbers, 24).get_page(request.GET.get("page"))
    shown = scored.filter(number__in=list(found)).select_related("photo_a", "photo_b").order_by("number")
    digests = {photo.digest for pair in shown for photo in (pair.photo_a, pair.photo_b)}
    cropped = study.dataset.face_counts.filter(crop=study.crop, digest__in=digests)
    crop = study.crop if study.crop == Study.Crop.WHOLE or cropped.count() == len(digests) else ""
    return {"total": total, "choices": cells, "pages": found, "pairs": shown, "crop": crop}
