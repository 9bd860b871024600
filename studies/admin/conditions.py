"""The ways in which a study shows its pairs."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path

from studies.admin.access import page, posted, study_view
from studies.config.condition_entries import MAX_BLUR, MAX_CONDITIONS
from studies.errors import Refusal
from studies.lifecycle import editing
from studies.models import Study


class ConditionForm(forms.Form):
    name = forms.CharField(label="Name", max_length=40, required=False)
    crop = forms.ChoiceField(
        label="Picture", choices=[("", "As on the Pairs tab"), *Study.Crop.choices], required=False
    )
    exposure_ms = forms.IntegerField(label="Exposure, ms", min_value=0, required=False)
    blur = forms.FloatField(label="Blur, %", min_value=0, max_value=MAX_BLUR, required=False)
    inverted = forms.BooleanField(label="Upside down", required=False)
    grey = forms.BooleanField(label="Grey", required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for field in self.fields.values():
            field.widget.attrs["aria-label"] = field.label

    def entry(self) -> dict[str, Any]:
        """As a [[conditions]] table would give it. An exposure of 0 is a setting: no limit."""
        given = {key: value for key, value in self.cleaned_data.items() if key != "DELETE"}
        return {key: value for key, value in given.items() if value or (key == "exposure_ms" and value == 0)}


ConditionForms = forms.formset_factory(
    ConditionForm, extra=3, max_num=MAX_CONDITIONS, can_delete=True, can_delete_extra=False
)


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    formset, refusal = ConditionForms(*posted(request), initial=study.conditions), None
    if formset.is_valid():
        entries = [form.entry() for form in formset if not form.cleaned_data.get("DELETE")]
        try:
            editing.change(study, {"conditions": [entry for entry in entries if entry]}, request.user)
            messages.success(request, "The conditions are saved.")
            return redirect("admin:conditions", study.pk)
        except Refusal as error:
            refusal = error
    context = {"formset": formset, "refusal": refusal, "open": editing.may_change(study, "conditions")}
    return page(request, "admin/study/conditions.html", "Conditions", study=study, **context)


urls = [path("studies/<int:pk>/conditions/", index, name="conditions")]
