"""Download a study's wording, and upload it edited."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path

from studies.admin.access import download, study_view
from studies.errors import Refusal
from studies.languages import catalogues
from studies.lifecycle import editing
from studies.models import Study
from studies.phrases import counted


@study_view()
def wording(request: HttpRequest, study: Study) -> HttpResponseBase:
    if request.method != "POST":
        return download(request, study, "wording.po", catalogues.wording_file(study.messages).encode())
    if "wording" not in request.FILES:
        raise Refusal("Choose a wording file first.")
    text = catalogues.decode_wording(request.FILES["wording"])  # type: ignore[arg-type]
    try:
        catalogues.validate_wording(text)
    except ValidationError as error:
        raise Refusal(error.message) from None
    editing.change(study, {"wording": text})
    entries = counted(len(catalogues.messages_in(text)), "entry", "entries")
    messages.success(request, f"The wording is saved, with {entries} filled in. Check that the language below matches.")
    return redirect("admin:settings", study.pk)


urls = [path("studies/<int:pk>/wording.po", wording, name="wording")]
