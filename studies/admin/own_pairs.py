"""Upload a researcher's own pairs."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path

from studies.admin.access import page, posted, study_view
from studies.admin.contestant_forms import saved_uploads
from studies.lifecycle import editing, own_pairs
from studies.models import Study


class UploadForm(forms.Form):
    pairs = forms.FileField(
        label="Table of pairs", help_text="CSV or a spreadsheet, with the columns item_a and item_b."
    )


@study_view()
def upload(request: HttpRequest, study: Study) -> HttpResponseBase:
    form = UploadForm(*posted(request))
    if form.is_valid():
        file = form.cleaned_data["pairs"]
        with saved_uploads([file]) as folder:
            editing.change(study, {"file": own_pairs.keep_list(study.dataset, folder / file.name)}, request.user)
        messages.success(request, f"The study now uses the pairs in {file.name}. Check the bins, then build them.")
        return redirect("admin:pairs", study.pk)
    return page(request, "admin/study/own_pairs.html", "Your own pairs", study=study, form=form)


urls = [path("studies/<int:pk>/pairs/own/", upload, name="own_pairs")]
