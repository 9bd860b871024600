"""A study's recruiting settings. The admin and study files go through the same form."""

import re
from decimal import Decimal
from typing import Any

from django import forms
from django.db import transaction
from django.db.models import QuerySet

from studies.config.schema import checked
from studies.errors import Refusal
from studies.models import Account, Recruitment, Study, new_code
from studies.recruiting.market import Market
from studies.recruiting.route import is_loopback
from studies.recruiting.routes import ROUTES, current, route_of
from studies.recruiting.schema import RecruitingTable

SETTINGS = list(dict.fromkeys(name for route in (ROUTES["mturk"], *ROUTES.values()) for name in route.settings))


def refuse_faults(form: forms.BaseForm, prefix: str = "") -> None:
    if not form.is_valid():
        faults = (f"{name}: {' '.join(map(str, errors))}" for name, errors in form.errors.items())
        raise Refusal(prefix + " ".join(faults).replace("__all__: ", ""))


def _other_studies(study: Study) -> QuerySet[Study]:
    return Study.objects.filter(dataset__team=study.dataset.team_id, simulated=False).exclude(pk=study.pk)


class RecruitmentForm(forms.ModelForm):
    """The settings of one route."""

    exclude_studies = forms.ModelMultipleChoiceField(
        Study.objects.none(),
        required=False,
        label="Keep out participants of",
        widget=forms.CheckboxSelectMultiple,
    )

    class Meta:
        model = Recruitment
        fields = SETTINGS
        widgets = {name: forms.Textarea({"rows": 3}) for name in ("description", "screeners")}

    def __init__(self, study: Study, route: str, data: Any = None, initial: Any = None) -> None:
        super().__init__(data, instance=Recruitment(study=study, route=route), initial=initial)
        choices = {
            "account": Account.objects.filter(team=study.dataset.team_id, marketplace=route),
            "exclude_studies": _other_studies(study),
        }
        for name, queryset in choices.items():
            self.fields[name].queryset = queryset  # type: ignore[attr-defined]
        self.fields = {name: self.fields[name] for name in ROUTES[route].settings}
        if not choices["exclude_studies"].exists():
            self.fields.pop("exclude_studies", None)

    def clean_currency(self) -> str:
        currency = self.cleaned_data["currency"].upper()
        if not re.fullmatch("[A-Z]{3}", currency):
            raise forms.ValidationError("Use a three-letter code, such as USD or GBP.")
        return currency

    def clean_exclude_studies(self) -> list[int]:
        return sorted(study.pk for study in self.cleaned_data["exclude_studies"])

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if not self.errors:
            for name, fault in route_of(self.instance).faults().items():
                self.add_error(name, fault)

    @transaction.atomic
    def save(self, commit: bool = True) -> Recruitment:
        """Replace settings that were never confirmed, or move a paused study on to a new route."""
        new = self.instance
        study = Study.objects.select_for_update(no_key=True).get(pk=new.study_id)
        if study.state in (Study.State.COLLECTING, Study.State.CLOSED):
            raise Refusal("A launched study can change its route only while it is paused.")
        old = current(study)
        if old.confirmed_at or study.sittings.filter(recruitment=old.pk).exists():
            study.recruitments.filter(pk=old.pk).update(retired=True, settled_at=None, sync_at=None)
        else:
            new.pk = old.pk
        new.restored_at = old.restored_at
        if study.simulated:
            new.account = None
        new.endpoint = new.account.endpoint if new.account else ""
        if new.route == Recruitment.Via.PROLIFIC:
            new.completion_code = new_code()
        new.save()
        return new


def configure(study: Study, options: dict[str, Any]) -> Recruitment:
    """Apply a study file's [recruiting] table, which names its account and earlier studies."""
    table = checked(RecruitingTable, options, "[recruiting]")
    names, given = ROUTES[table.route].settings, table.settings()
    if not study.simulated and "account" in names:
        given["account"] = _account(study, table).pk
    if table.exclude_studies:
        given["exclude_studies"] = [] if study.simulated else _earlier_studies(study, table.exclude_studies)
    if study.simulated:
        given.pop("account", None)
    form = RecruitmentForm(study, table.route, forms.model_to_dict(Recruitment(), names) | given)
    refuse_faults(form, "[recruiting] ")
    return form.save()


def _account(study: Study, table: RecruitingTable) -> Account:
    accounts = Account.objects.filter(team=study.dataset.team_id, marketplace=table.route)
    if table.account is not None:
        accounts = accounts.filter(name=table.account)
    if len(accounts) != 1:
        raise Refusal(
            f"[recruiting] must name one of the team's {table.route} accounts. "
            "Add one in the admin, or with `pairlab account`."
        )
    return accounts[0]


def _earlier_studies(study: Study, names: list[str]) -> list[int]:
    earlier = _other_studies(study).filter(name__in=names)
    if missing := set(names) - {one.name for one in earlier}:
        raise Refusal(f"[recruiting] exclude_studies: the team has no other study called “{min(missing)}”.")
    return [one.pk for one in earlier]


def options_of(recruitment: Recruitment) -> dict[str, Any]:
    """The [recruiting] table that gives these settings. It names the account, and holds no credential."""
    names = ("route", *ROUTES[recruitment.route].settings)
    defaults = Recruitment()
    options = {name: getattr(recruitment, name) for name in names}
    options = {name: value for name, value in options.items() if value != getattr(defaults, name)}
    if recruitment.account:
        options["account"] = recruitment.account.name
    if earlier := options.get("exclude_studies"):
        options["exclude_studies"] = sorted({one.name for one in Study.objects.filter(pk__in=earlier)})
    return {name: f"{value:.2f}" if isinstance(value, Decimal) else value for name, value in options.items()}


def use_stand_in(study: Study, url: str) -> Recruitment:
    """Point a simulated study's marketplace at this address. One that has none is put on MTurk."""
    if not study.simulated or not is_loopback(url):
        raise Refusal("A stand-in serves only simulated studies, and only on this machine.")
    recruitment = current(study)
    if not isinstance(route_of(recruitment), Market):
        recruitment = configure(study, {"route": "mturk", "reward": recruitment.reward or "1.00"})
    recruitment.endpoint = url
    recruitment.save(update_fields=["endpoint"])
    return recruitment
