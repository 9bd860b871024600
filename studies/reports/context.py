"""What a report says besides its numbers."""

from dataclasses import dataclass, field

import pandas as pd

from studies.analysis.evidence import Evidence


@dataclass(frozen=True)
class Context:
    """All of it but `trials` goes into the shareable archive as it is, so it must name no photo or participant."""

    title: str
    partial: bool = False
    notes: list[str] = field(default_factory=list)
    design: str = ""  # the methods paragraph, up to the analysis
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
