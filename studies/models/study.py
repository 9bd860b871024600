import secrets
from typing import Any

from django.db import models
from django.db.models import BooleanField, CharField, PositiveIntegerField, TextField

from studies.design.conditions import Condition
from studies.models.datasets import Dataset
from studies.models.moves import Moving
from studies.models.sections.analysis import AnalysisSettings
from studies.models.sections.ethics import EthicsSettings
from studies.models.sections.pairs import PairSettings, validate_bins  # noqa: F401  The first migration looks here.
from studies.models.sections.quality import QualitySettings
from studies.models.sections.task import TaskSettings

HEADINGS: dict[str, Any] = {
    "pairs": PairSettings,
    "task": TaskSettings,
    "quality": QualitySettings,
    "analysis": AnalysisSettings,
    "ethics": EthicsSettings,
}


def new_key() -> str:
    return secrets.token_urlsafe(12)


class Study(Moving, PairSettings, TaskSettings, QualitySettings, AnalysisSettings, EthicsSettings):
    class State(models.TextChoices):
        DRAFT = "draft"
        READY = "ready"
        COLLECTING = "collecting"
        PAUSED = "paused"
        CLOSED = "closed"

    REACHED_FROM = {
        State.DRAFT: [State.READY],
        State.READY: [State.DRAFT],
        State.COLLECTING: [State.READY, State.PAUSED],
        State.PAUSED: [State.COLLECTING, State.CLOSED],  # An amendment that adds seats is the way back from closed.
        State.CLOSED: [State.COLLECTING, State.PAUSED],
    }
    SECTIONS = {heading: section.names() for heading, section in HEADINGS.items()}
    BUILT_IN: Any = ("conditions", *(name for section in HEADINGS.values() for name in section.BUILT_IN))

    name = CharField(max_length=200)
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="studies")
    state = CharField(max_length=10, choices=State, default=State.DRAFT, editable=False)
    simulated = BooleanField(default=False, editable=False)
    rehearses = models.ForeignKey("self", models.SET_NULL, null=True, editable=False, related_name="rehearsals")
    pilot_of = models.ForeignKey("self", models.SET_NULL, null=True, editable=False, related_name="pilots")
    pilot_blocks = PositiveIntegerField(default=0, editable=False, help_text="Above 0, this is a pilot.")
    ids_kept_until = models.DateField(null=True, editable=False, help_text="As the consent page promises.")
    key = CharField(max_length=32, default=new_key, unique=True, editable=False)
    out_dir = TextField(blank=True, editable=False)
    report_dirs = models.JSONField(default=list, editable=False, help_text="Where `pairlab run` has left a report.")
    run_settings = models.JSONField(default=dict, editable=False)
    declined = PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    launched_at = models.DateTimeField(null=True, editable=False)
    closed_at = models.DateTimeField(null=True, editable=False)
    unfilled_at_close = PositiveIntegerField(default=0, editable=False, help_text="Seats, if it was closed short.")
    conditions = models.JSONField(default=list, blank=True, help_text="Each one's name, and what it changes.")

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def launched(self) -> bool:
        return self.launched_at is not None

    @property
    def group_column(self) -> str:
        """The column behind the categories, or "" where there is only `all`."""
        named = self.group.strip().lower()
        if not named:
            return self.dataset.default_group
        return "" if named == "none" else named

    @property
    def all_conditions(self) -> list[Condition]:
        """A study with none has one, with no name. Seats and predictions refer to them by position."""
        usual = {"crop": self.crop, "exposure_ms": self.exposure_ms}
        return [Condition(**usual | given) for given in self.conditions or [{}]]

    @property
    def exports_folder(self) -> str:
        return f"exports/{self.pk}"

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for names in [*self.SECTIONS.values(), ["conditions"]] for name in names}
