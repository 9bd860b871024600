from pathlib import Path
from typing import Any

from django import forms
from django.conf import settings

from studies.datasets import uploads
from studies.datasets.columns import CONSECUTIVE_ROWS, NONE
from studies.datasets.sheets import TABLE_SUFFIXES
from studies.errors import Refusal
from studies.models import Dataset, Role, Team

TRAIT_HELP = "BMI, or any other number in the table, such as age. BMI can come from height and weight."


class ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True


class ManyFilesField(forms.FileField):
    widget = ManyFilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        # An empty file is one bad photo, to be listed with the others, not a reason to refuse them all.
        self.allow_empty_file = True
        return [forms.FileField.clean(self, file, initial) for file in data or [None]]


class UploadForm(forms.Form):
    files = ManyFilesField(  # type: ignore[assignment]
        help_text="One ZIP that holds the table and the photos, in any folders. Or the table with a ZIP of photos, "
        f"or with up to {settings.DATA_UPLOAD_MAX_NUMBER_FILES - 1} loose photos.",
        widget=ManyFilesInput({"data-most": settings.DATA_UPLOAD_MAX_NUMBER_FILES}),
    )
    trait = forms.CharField(label="What will people judge?", initial="BMI", max_length=100, help_text=TRAIT_HELP)
    name = forms.CharField(required=False, max_length=200, help_text="Empty uses the file's name.")
    team = forms.ModelChoiceField(Team.objects.none(), empty_label=None, help_text="Only its members see the photos.")

    def __init__(self, user: Any, *args: Any) -> None:
        super().__init__(*args)
        self.fields["team"].queryset = Team.of(user, Role.EDITOR).order_by("name")  # type: ignore[attr-defined]

    def clean_files(self) -> list[Any]:
        try:
            uploads.check_files(self.cleaned_data["files"])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
        return self.cleaned_data["files"]

    def clean_name(self) -> str:
        sent = [Path(file.name) for file in self.cleaned_data.get("files", [])]
        named = [path.stem for path in sent if path.suffix.lower() in (".zip", *TABLE_SUFFIXES)]
        return self.cleaned_data["name"] or "".join(named[:1])[:200]


class ReadingForm(forms.Form):
    """Say by hand what the table's columns mean."""

    ROLES = {
        "item": "Photo's file name",
        "value": "The value itself",
        "height": "Height",
        "weight": "Weight",
        "person": "Person",
        "split": "Training or test",
        "gender": "Gender",
        "age": "Age, to protect anyone under 18",
    }
    UNITS = {
        "height": {"cm": "centimetres", "m": "metres", "in": "inches", "ft": "feet, as a decimal"},
        "weight": {"kg": "kilograms", "lb": "pounds", "st": "stones, as a decimal"},
    }

    def __init__(self, dataset: Dataset, data: Any = None) -> None:
        chosen = {"table": dataset.upload.get("table"), "trait": dataset.trait_label} | dataset.options
        super().__init__(data, initial=chosen)
        self._choose("table", "Table", {name: name for name in dataset.upload.get("tables", [])})
        if len(sheets := dataset.upload.get("sheets", [])) > 1:
            self._choose("sheet", "Sheet", {name: name for name in sheets})
        self.fields["trait"] = forms.CharField(label="What people will judge", max_length=100)
        for role, label in self.ROLES.items():
            choices = {name: name for name in dataset.upload.get("columns", [])}
            if earlier := dataset.options.get(role):  # A refusal may have come before the columns were read.
                choices[earlier] = earlier
            if role == "person":
                choices[CONSECUTIVE_ROWS] = "Each two consecutive rows are one person (VisualBMI)"
            if role in ("person", "split", "gender", "age"):
                choices[NONE] = "There is none"
            self._choose(role, label, choices)
            if role in self.UNITS:
                self._choose(f"{role}_unit", f"{label} unit", self.UNITS[role])
        self.fields["photo_pattern"] = forms.CharField(
            label="Pattern of the photos' names", required=False, max_length=200,
            help_text="Only where the table has part of each name. As in “set-{item}-*-neutral”, where * is anything.",
        )  # fmt: skip

    def _choose(self, name: str, label: str, choices: dict[str, str]) -> None:
        self.fields[name] = forms.ChoiceField(label=label, choices={"": "Automatic"} | choices, required=False)


class ReplacingForm(forms.Form):
    new_table = forms.FileField(
        label="The table alone", widget=forms.FileInput({"accept": ",".join(sorted(TABLE_SUFFIXES))}),
        help_text="It is read with the photos that you have already sent.",
    )  # fmt: skip


class DetailsForm(forms.ModelForm):
    class Meta:
        model = Dataset
        fields = ["name", "basis", "measurement", "guardian_consent", "drawn"]
        widgets = {"basis": forms.Textarea({"rows": 3})}

    def __init__(self, data: Any = None, files: Any = None, *, instance: Dataset) -> None:
        super().__init__(data, files, instance=instance)
        self.fields["measurement"].widget.choices = [("", "Not stated yet"), *Dataset.Measurement.choices]
        if not instance.summary.get("minors"):
            del self.fields["guardian_consent"]
        if instance.saved:
            del self.fields["drawn"]
