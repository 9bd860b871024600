"""Figures and names as the report writes them."""

from collections.abc import Callable

import pandas as pd

from studies.analysis.evidence import HUMANS

BLANK = "–"


def number(value: float, digits: int = 1, scale: float = 1, sign: str = "") -> str:
    if pd.isna(value):
        return BLANK
    return f"{round(value * scale, digits) + 0:{sign},.{digits}f}".replace("-", "−")


def points(fraction: float) -> str:
    return number(fraction, 1, 100)


def signed_points(fraction: float) -> str:
    return number(fraction, 1, 100, "+")


def hundredths(value: float) -> str:
    return number(value, 2)


def with_interval(value: float, low: float, high: float, show: Callable[[float], str] = points) -> str:
    return show(value) if pd.isna(low) and pd.isna(high) else f"{show(value)} [{show(low)}, {show(high)}]"


def contestant_name(contestant: str) -> str:
    return {HUMANS: "People", "model": "Model"}.get(contestant, contestant)


def the_model(name: str) -> str:
    return "the model" if name == "model" else f"the model “{name}”"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
