"""Amend a launched study."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path

from studies.admin.access import page, posted, study_view
from studies.errors import Refusal
from studies.lifecycle import amend, amend_photos, relabelling
from studies.lifecycle.consequences import PREVIEW, Unconfirmed
from studies.models import Amendment, Role, Study

Kind = Amendment.Kind
CHANGES: dict[str, Callable[..., None]] = {
    Kind.TEXT: amend.correct_texts,
    Kind.LABEL: relabelling.correct_label,
    Kind.RETIRE: amend_photos.retire_photo,
    Kind.ANSWERS: amend.add_answers,
}
ABOUT = {
    Kind.TEXT: "New arrivals see the new wording. Earlier consents stay on record under their own version.",
    Kind.LABEL: "The label changes in every study of this dataset. Pairs that no longer fit their cell are replaced "
    "here; in other studies they move to the cell that they do fit, or are dropped. Models that learned from it "
    "are fitted again.",
    Kind.RETIRE: "Its pairs leave the results for people and models alike. Their answers stay in trials.csv.",
    Kind.ANSWERS: "Every pair gets more answers, from people who have not seen it.",
}


def _form(request: HttpRequest, study: Study, kind: str) -> forms.Form:
    photo = forms.CharField(help_text="As the label table names it.")
    replace = forms.BooleanField(label="Replace the pairs that go", required=False, initial=True)
    columns = {"": study.dataset.trait_label} | {name: name for name in study.dataset.group_columns}
    fields: dict[str, dict[str, forms.Field]] = {
        Kind.TEXT: forms.fields_for_model(Study, amend.TEXTS),
        Kind.LABEL: {
            "photo": photo,
            "column": forms.ChoiceField(choices=columns, required=False),
            "value": forms.CharField(label="Correct value"),
            "replace": replace,
        },
        Kind.RETIRE: {"photo": photo, "replace": replace},
        Kind.ANSWERS: {"answers": forms.IntegerField(label="Answers per pair", initial=study.answers_per_pair + 1)},
    }
    form = forms.Form(*posted(request), initial=study.settings())
    form.fields = fields[kind] | {"reason": forms.CharField(help_text="The report prints this, so name nobody.")}
    return form


@study_view(post=Role.OWNER)
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    """An amendment is sent twice: the second time with the token of the consequences that were shown."""
    kind, consequences = request.GET.get("kind", ""), None
    form = _form(request, study, kind) if kind in CHANGES else None
    if form and form.is_valid():
        try:
            CHANGES[kind](study, user=request.user, confirmed=request.POST.get("token", PREVIEW), **form.cleaned_data)
        except Unconfirmed as unconfirmed:
            consequences = unconfirmed.consequences
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, str(study.amendments.last()))
            if study.state == Study.State.PAUSED:
                messages.info(request, "The study is paused: resume it to recruit.")
            return redirect("admin:amendments", study.pk)
    agreed = dict(study.sittings.values_list("consent_version").annotate(Count("pk")))
    return page(
        request, "admin/study/amendments.html", "Amendments", study=study, form=form, consequences=consequences,
        kinds=[Kind(each) for each in CHANGES], kind=form and Kind(kind), about=ABOUT.get(kind),  # type: ignore[call-overload]
        consents=[(each, agreed.get(each.version, 0)) for each in study.consent_texts.all()],
    )  # fmt: skip


urls = [path("studies/<int:pk>/amendments/", index, name="amendments")]
