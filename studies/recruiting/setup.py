"""A study's recruiting settings. The admin and study files go through the same form."""

import re
from decimal import Decimal
from typing import Any

from django import forms
from django.db import transaction

from studies.errors import Refusal
from studies.models import Account, Recruitment, Study, new_code
from studies.recruiting.route import is_loopback
from studies.recruiting.routes import ROUTES, current, route_of

SETTINGS = list(dict.fromkeys(name for route in (ROUTES["mturk"], *ROUTES.values()) for name in route.settings))


def refuse_faults(form: forms.BaseForm, prefix: str = "") -> None:
    if not form.is_valid():
        faults = (f"{name}: {' '.join(map(str, errors))}" for name, errors in form.errors.items())
        raise Refusal(prefix + " ".join(faults).replace("__all__: ", ""))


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
        team = study.dataset.team_id
        choices = {
            "account": Account.objects.filter(team=team, marketplace=route),
            "exclude_studies": Study.objects.filter(dataset__team=team, simulated=False).exclude(pk=study.pk),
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
        if old.confirmed_at or old.sittings.exists():
            study.recruitments.filter(pk=old.pk).update(retired=True, settled_at=None, sync_at=None)
        else:
            new.pk = old.pk
        if study.simulated:
            new.account = None
        new.endpoint = new.account.endpoint if new.account else ""
        if new.route == Recruitment.Via.PROLIFIC:
            new.completion_code = new_code()
        new.save()
        return new


def configure(study: Study, options: dict[str, Any]) -> Recruitment:
    """Apply a study file's [recruiting] table, which names its account and earlier studies."""
    options = dict(options)
    route = str(options.pop("route", Recruitment.Via.LINK)).strip().lower()
    if route not in ROUTES:
        raise Refusal(f"[recruiting] has no route “{route}”. Choose from {', '.join(ROUTES)}.")
    allowed = ROUTES[route].settings
    if unknown := [name for name in options if name not in allowed]:
        raise Refusal(f"[recruiting] has no “{unknown[0]}” on the {route} route, only {', '.join(allowed)}.")
    team = study.dataset.team_id
    if study.simulated:
        options = {name: value for name, value in options.items() if name not in ("account", "exclude_studies")}
    elif "account" in allowed:
        accounts = Account.objects.filter(team=team, marketplace=route)
        accounts = accounts.filter(name=options["account"]) if "account" in options else accounts
        if len(accounts) != 1:
            raise Refusal(
                f"[recruiting] must name one of the team's {route} accounts. "
                "Add one in the admin, or with `pairlab account`."
            )
        options["account"] = accounts[0].pk
    if names := options.get("exclude_studies"):
        names = names if isinstance(names, list) else [names]
        earlier = Study.objects.filter(dataset__team=team, simulated=False, name__in=names).exclude(pk=study.pk)
        if missing := set(map(str, names)) - {one.name for one in earlier}:
            raise Refusal(f"[recruiting] exclude_studies: the team has no other study called “{min(missing)}”.")
        options["exclude_studies"] = [one.pk for one in earlier]
    for name, separator in (("countries", ", "), ("screeners", "\n")):
        if isinstance(options.get(name), list):
            options[name] = separator.join(map(str, options[name]))
    for name, value in options.items():
        if isinstance(value, list | dict) and name != "exclude_studies":
            raise Refusal(f"[recruiting] {name} should be a single value.")
        if name in ("masters", "adult_content") and not isinstance(value, bool):
            raise Refusal(f"[recruiting] {name} should be true or false.")
    form = RecruitmentForm(study, route, forms.model_to_dict(Recruitment(), allowed) | options)
    refuse_faults(form, "[recruiting] ")
    return form.save()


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
    """Put a simulated study on the local MTurk at this address."""
    if not study.simulated or not is_loopback(url):
        raise Refusal("A stand-in serves only simulated studies, and only on this machine.")
    recruitment = current(study)
    if recruitment.route != Recruitment.Via.MTURK:
        recruitment = configure(study, {"route": "mturk", "reward": recruitment.reward or "1.00"})
    recruitment.endpoint = url
    recruitment.save(update_fields=["endpoint"])
    return recruitment
