"""Classifier benchmarks on a dataset's categorical columns, where the operator has turned them on."""

import io
from typing import Any
from zipfile import ZipFile

from django import forms
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from studies.admin.access import dataset_view, download, page, posted
from studies.admin.contestant_forms import TrainingFields, saved_uploads
from studies.admin.reports import REPORT_POLICY
from studies.classifiers import benchmarks
from studies.design import holdout
from studies.errors import Refusal
from studies.models import Action, Benchmark, Dataset, Study
from studies.scoring import contestants


class BenchmarkForm(TrainingFields):
    column = forms.ChoiceField(label="Column to classify")
    recipe = forms.ChoiceField(label="Network", choices=contestants.choices(trained_only=True))
    crop = forms.ChoiceField(
        label="It sees", required=False, choices=[("", "What its paper used"), *Study.Crop.choices]
    )
    weights = forms.FileField(required=False, help_text="Its first weights, in place of a download.")
    split = forms.CharField(
        initial=holdout.USUAL, max_length=20,
        help_text=f"Percentages for training, validation and test, or “{holdout.GIVEN}” for the table's test photos.",
    )  # fmt: skip
    seed = forms.IntegerField(initial=0, min_value=0, max_value=benchmarks.MAX_SEED)
    others: Any = forms.ModelMultipleChoiceField(
        None, label="Merge with", required=False, help_text="Other datasets that have the same column."
    )
    classes = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}),
        help_text="To merge labels, list every class, one a line: happy = smiling, laughing",
    )  # fmt: skip
    leave_out = forms.CharField(label="Labels to leave out", required=False, help_text="Separated by commas.")
    field_order = ["column", "recipe", "crop", "split", "seed", "epochs", "weights", "from_scratch"]

    def __init__(self, dataset: Dataset, *data: Any) -> None:
        super().__init__(*data)
        self.dataset = dataset
        fields: Any = self.fields
        fields["column"].choices = [(column, column) for column in dataset.group_columns]
        fields["others"].queryset = dataset.team.datasets.filter(saved=True).exclude(pk=dataset.pk)

    @transaction.atomic
    def start(self) -> Benchmark:
        given = self.cleaned_data
        lines = [line.partition("=") for line in given["classes"].splitlines() if line.strip()]
        classes = [(name, (labels or name).split(",")) for name, _, labels in lines]
        mapping = benchmarks.mapping_of(classes, given["leave_out"].split(",") if given["leave_out"] else [])
        model = {key: given[key] for key in ("recipe", "crop", "epochs", "from_scratch")}
        model["weights"] = given["weights"] and given["weights"].name
        sources = [(dataset, given["column"]) for dataset in (self.dataset, *given["others"])]
        name = f"{given['recipe']} on {given['column']}"
        with saved_uploads([given["weights"]]) as folder:
            fields = {"mapping": mapping, "split": given["split"], "seed": given["seed"]}
            benchmark = benchmarks.create(name, sources, [model], folder, **fields)
        benchmarks.start(benchmark)
        return benchmark


@dataset_view()
def index(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    form = BenchmarkForm(dataset, *posted(request))
    if form.is_valid():
        try:
            Action.log("benchmark", dataset, f"Started {form.start()}", request.user)
            return redirect("admin:benchmarks", dataset.pk)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    found = dataset.benchmarks.order_by("-pk")[:50]
    listed = [(one, benchmarks.status(one), one.classifiers.filter(totals__isnull=False).exists()) for one in found]
    context = {"dataset": dataset, "form": form, "benchmarks": listed, "enabled": settings.PAIRLAB_BENCHMARKS}
    return page(request, "admin/dataset/benchmarks.html", f"Benchmarks on {dataset}", **context)


@dataset_view()
def detail(request: HttpRequest, dataset: Dataset, number: int) -> HttpResponseBase:
    from studies.reports import benchmark as report  # It brings matplotlib, which the site starts without.

    benchmark = get_object_or_404(dataset.benchmarks, pk=number)
    if request.method == "POST":
        acts = {"stop": benchmarks.stop, "delete": benchmarks.delete}
        acts.get(request.POST.get("act", ""), benchmarks.start)(benchmark)
        return redirect("admin:benchmarks", dataset.pk)
    files, label = report.files(benchmark), "drawn-faces-" * benchmark.drawn
    if "zip" not in request.GET:
        reply = download(request, dataset, label + report.PAGE, files[report.PAGE], inline=True)
        reply["Content-Security-Policy"] = REPORT_POLICY
        return reply
    with ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return download(request, dataset, f"{label}benchmark.zip", out.getvalue())


urls = [
    path("datasets/<int:pk>/benchmarks/", index, name="benchmarks"),
    path("datasets/<int:pk>/benchmarks/<int:number>/", detail, name="benchmark"),
]
