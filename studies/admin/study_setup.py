"""A study's settings, its pairs and its plan."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from studies.admin.access import page, posted, study_view
from studies.admin.grids import bin_label, cell_grid
from studies.jobs import queue
from studies.lifecycle import editing
from studies.models import Job, Pair, Role, Study
from studies.participation.texts import questions_about_you, texts_of
from studies.reports.outlook import CapacityResult, PlanResult
from studies.scoring import crops

Kind = Job.Kind
HEADINGS = {"task": "The task", "quality": "Quality checks", "analysis": "Analysis", "ethics": "Ethics"}
Result = TypeVar("Result", CapacityResult, PlanResult)


class Cell(NamedTuple):
    category: str
    edges: tuple[float | None, float | None]


class SettingsForm(forms.ModelForm):
    """Base of the two settings forms. A setting that may not change is shown, but ignored if it is sent."""

    def __init__(self, request: HttpRequest, study: Study) -> None:
        # The form writes into its instance, which must not change what the page says is stored.
        super().__init__(*posted(request), instance=Study.objects.get(pk=study.pk))
        self.offer_choices(study)
        editor = study.dataset.team.role_of(request.user) >= Role.EDITOR
        for name, field in self.fields.items():
            field.disabled = not (editor and editing.may_change(study, name))
        # The standard texts are shown for editing, and stay standard unless they are edited.
        self.initial.update(vars(texts_of(study)))

    def offer_choices(self, study: Study) -> None:
        raise NotImplementedError

    def _offer(self, name: str, choices: dict[str, str], help_text: str) -> None:
        """Swap a text field for a list, which also has whatever is stored."""
        stored = {self.initial[name]: self.initial[name]} if self.initial[name] not in choices else {}
        self.fields[name] = forms.ChoiceField(
            label=self.fields[name].label, help_text=help_text, choices=choices | stored, required=False
        )

    def apply(self, study: Study, user: Any) -> None:
        sent = {name: self.cleaned_data[name] for name in self.changed_data}
        sent |= {name: text.replace("\r\n", "\n") for name, text in sent.items() if isinstance(text, str)}
        editing.change(study, {name: value for name, value in sent.items() if value != self.initial[name]}, user)


class PairsForm(SettingsForm):
    class Meta:
        model = Study
        fields = Study.SECTIONS["pairs"]

    def offer_choices(self, study: Study) -> None:
        columns = {name: name for name in study.dataset.group_columns}
        default = study.dataset.default_group or "none, as the dataset has no gender column"
        groups = {"": f"Automatic: {default}", **columns, "none": "None: pool everyone"}
        self._offer("group", groups, "Its labels make the categories of pair.")
        self.fields["match"].help_text += f" This dataset has: {', '.join(columns) or 'none'}."
        lists = {name: name for name in study.dataset.pair_lists.values_list("name", flat=True)}
        self._offer("file", {"": "None: Pairlab draws them", **lists}, "A list that you have uploaded.")


class TaskForm(SettingsForm):
    class Meta:
        model = Study
        fields = ["name", *(name for section in HEADINGS for name in Study.SECTIONS[section])]

    def offer_choices(self, study: Study) -> None:
        columns = {name: name for name in study.dataset.group_columns}
        self._offer("audit_group", {"": "No audit", **columns}, "A column to audit for bias.")
        questions = {question: question for question, choices in questions_about_you(study).items() if choices}
        hint = "An “about you” question with choices. A new one is offered here once it is saved."
        self._offer("participants_by", {"": "No comparison", **questions}, hint)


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
        form.apply(study, request.user)
        messages.success(request, "The settings are saved.")
        return redirect("admin:settings", study.pk)
    sections = {HEADINGS[key]: [form[name] for name in Study.SECTIONS[key]] for key in HEADINGS}
    return page(request, "admin/study/settings.html", "Settings", study=study, form=form, sections=sections)


@study_view()
def pairs(request: HttpRequest, study: Study) -> HttpResponseBase:
    if "pictures" in request.POST:
        crops.request_all(study)
        return redirect("admin:pairs", study.pk)
    form = PairsForm(request, study)
    if form.is_valid():
        form.apply(study, request.user)
        if "build" in request.POST:
            queue.start(Kind.PREPARE, study)
        return redirect("admin:pairs", study.pk)
    latest = queue.latest(study)
    draft = study.state == Study.State.DRAFT
    context = _capacity(study, latest.get(Kind.CAPACITY)) if draft else _browse(request, study)
    own = [job for job in latest.values() if job.kind in (Kind.CAPACITY, Kind.PREPARE, Kind.REOPEN)]
    context["job"] = max(own, key=lambda job: (job.open, job.pk), default=None)
    if study.crop == Study.Crop.WHOLE and not (study.launched or study.conditions):
        context["face_share"] = crops.face_share(study.dataset)
    return page(request, "admin/study/pairs.html", "Pairs", study=study, form=form, **context)


@require_POST
@study_view()
def redesign(request: HttpRequest, study: Study) -> HttpResponseBase:
    editing.redesign(study, request.user)
    return redirect("admin:pairs", study.pk)


@study_view()
def plan(request: HttpRequest, study: Study) -> HttpResponseBase:
    job = queue.latest(study).get(Kind.PLAN)
    found = _current(PlanResult, job, study)
    if "adopt" in request.POST and found and found.recommended:
        editing.change(study, found.recommended.model_dump(), request.user)
        return redirect("admin:pairs", study.pk)
    form = PlanForm(*posted(request), initial=job.options if job else {})
    if form.is_valid():
        queue.start(Kind.PLAN, study, restart=True, **form.cleaned_data)
        return redirect("admin:plan", study.pk)
    return page(request, "admin/study/plan.html", "Plan", study=study, job=job, plan=found, form=form)


def _current(kind: type[Result], job: Job | None, study: Study) -> Result | None:
    """A job's result, if it was worked out for the study's present design."""
    result = kind.model_validate(job.result if job else {})
    texts = vars(texts_of(study))  # A launch fills these in.
    same = all(result.settings.get(name) == now for name, now in study.settings().items() if name not in texts)
    return result if same else None


def _capacity(study: Study, job: Job | None) -> dict[str, Any]:
    found = _current(CapacityResult, job, study)
    if not found or study.file:
        return {}
    return {
        "grid": cell_grid(found.cells),
        "cells": len(found.cells),
        "short": sum(cell.capacity < study.per_cell for cell in found.cells),
        "advice": found.advice,
        "total": len(found.cells) * study.per_cell,
    }


def _browse(request: HttpRequest, study: Study) -> dict[str, Any]:
    scored = study.pairs.filter(kind=Pair.Kind.SCORED)
    every, by_cell = _numbers(study, scored)
    choices = {str(numbers[0]): f"{cell.category}, {bin_label(cell.edges)}" for cell, numbers in by_cell.items()}
    chosen = request.GET.get("cell", "")
    numbers = next((numbers for numbers in by_cell.values() if str(numbers[0]) == chosen), every)
    found = Paginator(numbers, 24).get_page(request.GET.get("page"))
    shown = scored.filter(number__in=list(found)).select_related("photo_a", "photo_b").order_by("number")
    # A study launches only once all its pictures are made.
    pictures = crops.CropStatus() if study.launched and not study.simulated else crops.status_of_all(study)
    asked = request.GET.get("condition")
    condition = next((each for each in study.all_conditions if each.name == asked), study.all_conditions[0])
    return {
        "total": len(every),
        "choices": choices,
        "pages": found,
        "pairs": shown,
        "pictures": pictures,
        "condition": condition,
        "crop": condition.picture if pictures.finished else "",
    }


def _numbers(study: Study, scored: QuerySet[Pair]) -> tuple[Sequence[int], Mapping[Cell, Sequence[int]]]:
    """The numbers of all the pairs, and of each cell's."""
    rows = scored.order_by("number").values_list("number", "category", "bin_low", "bin_high")
    if study.pilot_blocks or study.file or study.amendments.exists():  # The cells are uneven, or numbers have gaps.
        uneven = defaultdict(list)
        for number, category, low, high in rows:
            uneven[Cell(category, (low, high))].append(number)
        return sorted(chain(*uneven.values())), uneven
    # Pairs are numbered cell by cell, so the first of each tells all.
    every = range(1, (scored.order_by("-number").values_list("number", flat=True).first() or 0) + 1)
    firsts = rows.filter(number__in=every[:: study.per_cell])
    return every, {
        Cell(category, (low, high)): range(first, first + study.per_cell) for first, category, low, high in firsts
    }
