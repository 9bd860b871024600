"""Forms that enter models in a study."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from studies.admin.dataset_forms import ManyFilesField
from studies.config.model_entries import MAX_EPOCHS
from studies.errors import Refusal
from studies.models import Contestant, Endpoint, Study
from studies.scoring import contestants


@contextmanager
def saved_uploads(files: Iterable[UploadedFile | None]) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        for file in filter(None, files):
            with Path(folder, str(file.name)).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        yield Path(folder)


class TrainingFields(forms.Form):
    epochs = forms.IntegerField(
        required=False, min_value=1, max_value=MAX_EPOCHS,
        help_text="For a network that is trained. Empty is its paper's: 150 for the mid-face CNN, 15 for the others.",
    )  # fmt: skip
    from_scratch = forms.BooleanField(
        label="Train from scratch", required=False, help_text="Only where its first weights cannot be had."
    )


class PredictingForm(TrainingFields):
    recipe = forms.ChoiceField(label="Model", choices=contestants.choices())
    name = forms.CharField(required=False, max_length=100, help_text="What the report calls it.")
    crop = forms.ChoiceField(
        label="It sees",
        required=False,
        choices=[("", "What people see, or the mid-face CNN's own crop"), *Study.Crop.choices],
    )
    fit_on = forms.ChoiceField(label="It is fitted on", required=False, choices=Contestant.FitOn.choices)
    custom = forms.CharField(
        label="Or a recipe of your own", required=False, max_length=200,
        help_text="timm:NAME for any timm backbone, or several joined by +, such as default+vgg-net.",
    )  # fmt: skip
    weights = ManyFilesField(required=False, help_text="For a model that says so, or in place of a network's download.")
    result = forms.FileField(
        label="Or a model made elsewhere", required=False,
        help_text="A table of item and prediction, whose every model is added, or a fitted model (.npz) "
        "downloaded from another study.",
    )  # fmt: skip
    field_order = ["recipe", "name", "crop", "fit_on", "custom", "weights", "epochs", "from_scratch"]

    def __init__(self, study: Study, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.study = study
        if len(study.all_conditions) == 1:
            del self.fields["fit_on"]
        else:
            self.fields["crop"].choices = [("", "What people see"), *Study.Crop.choices]  # type: ignore[attr-defined]

    def enter(self) -> None:
        given = self.cleaned_data
        weights, result = [file for file in given["weights"] if file], given["result"]
        options = {"name": given["name"], "crop": given["crop"], "weights": [file.name for file in weights]}
        with saved_uploads([*weights, result]) as folder:
            if not result:
                options |= {key: given[key] for key in ("epochs", "from_scratch")}
                options["recipe"] = given["custom"] or given["recipe"]
                if given.get("fit_on") == Contestant.FitOn.FIRST:
                    options["fit_on"] = given["fit_on"]
                contestants.add_contestant(self.study, options, folder)
            elif result.name.lower().endswith(".npz"):
                contestants.add_contestant(self.study, options | {"fitted": result.name}, folder)
            else:
                contestants.add_table(self.study, "predictions", options | {"predictions": result.name}, folder)


class AnsweringForm(forms.Form):
    prefix = "answering"
    hub_name = forms.CharField(
        label="A model on the Hugging Face Hub", required=False, max_length=190,
        help_text="Such as HuggingFaceTB/SmolVLM-256M-Instruct. It runs on this site's workers.",
    )  # fmt: skip
    endpoint = forms.ModelChoiceField(
        Endpoint.objects.all(), label="Or an endpoint", required=False, empty_label="None",
        help_text="Nothing is sent until an owner of the team confirms it.",
    )  # fmt: skip
    table = forms.FileField(
        label="Or its answers, made elsewhere", required=False,
        help_text="A table of left, right and chosen, such as the exported trials filled in.",
    )  # fmt: skip
    name = forms.CharField(label="Its name in the report", required=False, max_length=100)

    def __init__(self, study: Study, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.study = study

    def enter(self) -> None:
        hub_name, endpoint, table = (self.cleaned_data[way] for way in ("hub_name", "endpoint", "table"))
        if sum(map(bool, (hub_name, endpoint, table))) != 1:
            raise Refusal("Give just one of these: a model on the Hub, an endpoint or a table of answers.")
        options = {"name": self.cleaned_data["name"]}
        with saved_uploads([table]) as folder:
            if table:
                contestants.add_table(self.study, "answers", options | {"answers": table.name}, folder)
            else:
                recipe = f"api:{endpoint.name}" if endpoint else f"vlm:{hub_name.removeprefix('vlm:')}"
                contestants.add_contestant(self.study, options | {"recipe": recipe}, folder)
