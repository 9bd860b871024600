"""What a report says besides its numbers."""

from dataclasses import dataclass, field

import pandas as pd

from studies.analysis.evidence import Evidence


@dataclass(frozen=True)
class Context:
    """All of it but `trials` goes into the shareable archive as it is, so it must name no photo or participant."""

    title: str
    partial: bool = False
    cautions: list[str] = field(default_factory=list)  # for the first screen
    model_cautions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    design: list[str] = field(default_factory=list)  # the paragraphs of the methods, up to the analysis
    sample: list[str] = field(default_factory=list)  # who took part, on what, and where the photos came from
    participants: pd.DataFrame = field(default_factory=pd.DataFrame)  # question, answer, condition, count
    rules: dict[str, str] = field(default_factory=dict)  # each exclusion rule in words
    registration: list[str] = field(default_factory=list)  # the verdict, then each departure
    deviations: list[str] = field(default_factory=list)
    flow: dict[str, int] = field(default_factory=dict)
    provenance: dict[str, dict[str, str]] = field(default_factory=dict)
    trials: pd.DataFrame | None = None
    free_text: tuple[str, ...] = ()  # columns of `trials` that participants typed


def trait_name(evidence: Evidence) -> str:
    return "BMI" if evidence.trait == "bmi" else evidence.trait


def stamp(evidence: Evidence, context: Context) -> str:
    """The label for every page, figure and typeset table. It holds none of the user's text."""
    labels = {
        "simulated answers": evidence.simulated,
        "drawn faces": evidence.drawn,
        "partial results": context.partial,
    }
    return ", ".join(label for label, applies in labels.items() if applies).capitalize()


def stamped(frame: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """The same label for data: trailing columns, which `pairlab report` reads back."""
    columns = {"drawn_faces": evidence.drawn, "simulated": evidence.simulated}
    return frame.assign(**{name: True for name, applies in columns.items() if applies})


def exported(frame: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """A table as its file has it: with a `condition` column only where there are several."""
    return frame if len(evidence.conditions) > 1 else frame.drop(columns="condition", errors="ignore")
