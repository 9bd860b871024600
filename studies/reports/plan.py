"""A plan: what a design can expect, beside cheaper or stronger ones, with advice in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from textwrap import fill
from typing import NamedTuple

import pandas as pd

from studies.analysis.contrasts import Kind
from studies.analysis.forecast import Forecast, forecast
from studies.analysis.intervals import POWER
from studies.design.bins import Bins
from studies.design.pairs import build_pairs, capacity
from studies.design.planning import ANSWERS_PER_PAIR, Design, cheapest, ladder
from studies.errors import Refusal
from studies.phrases import counted, listed
from studies.reports.numbers import number

TIGHT_MARGIN = 3
VOTERS = 3
CURRENT, RECOMMENDED = "As set", "Recommended"
SUBJECTS = {
    Kind.PEOPLE_MODEL: "the difference between people and the model",
    Kind.CONDITIONS: "the difference between two conditions",
    Kind.PARTICIPANTS: "the difference between two equal groups of participants",
    Kind.MODELS: "the difference between two models",
    Kind.INTERACTION: "the change in people’s lead between two conditions",
}
ASSUMPTIONS = (
    "These are forecasts from simulated answers on this table's own pairs, assuming raters and a model about as "
    "good as the Face-to-BMI paper's. Costs leave out replacements for excluded or abandoned sittings."
)


class Option(NamedTuple):
    design: Design
    expected: Forecast


@dataclass(frozen=True)
class Plan:
    options: dict[str, Option]
    advice: list[str]
    margin: float
    price: Callable[[int], str]  # of so many sittings
    drawn: bool = True  # or else the pairs are the researcher's own, and not in even cells

    def figures(self) -> pd.DataFrame:
        """A row for each design. The ± figures and `detectable` are in points; `power` is for the margin."""
        rows = {
            name: {
                "pairs": design.pairs,
                "per_cell": design.per_cell if self.drawn else None,
                "answers_per_pair": design.answers_per_pair,
                "conditions": design.conditions,
                "sittings": design.sittings,
                "accuracy": expected.accuracy,
                "difference": expected.difference,
                "bin_difference": expected.bin_difference,
                "detectable": expected.detectable,
                "power": expected.power(self.margin),
            }
            for name, (design, expected) in self.options.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("design")

    def table(self) -> pd.DataFrame:
        """Text cells: a row for each measure, named in the first column, and a column for each design."""
        columns = {
            name: {
                "Pairs": f"{design.pairs:,}",
                **({"Pairs per cell": f"{design.per_cell:,}"} if self.drawn else {}),
                "Answers per pair": f"{design.answers_per_pair:,}",
                **({"Conditions": str(design.conditions)} if design.conditions > 1 else {}),
                "Sittings": f"{design.sittings:,}",
                "Cost": self.price(design.sittings),
                "People's accuracy, ± points": number(expected.accuracy),
                "Overall difference, ± points": number(expected.difference),
                "Difference in a bin, ± points": number(expected.bin_difference),
                "Found with 80% power, points": number(expected.detectable),
            }
            | {
                f"Power to show parity within {margin:g}": _chance(expected.power(margin))
                for margin in sorted({TIGHT_MARGIN, self.margin})
            }
            for name, (design, expected) in self.options.items()
        }
        return pd.DataFrame(columns).rename_axis("Design").reset_index()

    def as_text(self) -> str:
        table = self.table().set_index("Design").rename_axis(None).to_string(col_space=12)
        return "\n\n".join([table, *(fill(sentence, 100) for sentence in self.advice)])


def _chance(power: float) -> str:
    return "over 99%" if power > 0.99 else f"{power:.0%}"


def describe_power(expected: Forecast, margin: float, kind: Kind) -> str:
    if pd.isna(expected.difference):
        return f"This design is too small to give an interval for {SUBJECTS[kind]}."
    tight = f", and {_chance(expected.power(TIGHT_MARGIN))} within {TIGHT_MARGIN}" if margin > TIGHT_MARGIN else ""
    return (
        f"Expect {SUBJECTS[kind]} to be known to ±{number(expected.difference)} points, and "
        f"{number(expected.detectable)} or more to be found with {POWER:.0%} power. If there is truly none, the power "
        f"to show that is {_chance(expected.power(margin))} within the margin of {margin:g} points{tight}."
    )


def _trade(current: Design, best: Design, expect: Callable[[Design], Forecast]) -> list[str]:
    before, after = expect(current), expect(best)
    losses = {
        "agreement between people": best.answers_per_pair < 2 <= current.answers_per_pair,
        "the majority vote": best.answers_per_pair < VOTERS <= current.answers_per_pair,
        f"some overall precision (±{number(after.difference)} points against ±{number(before.difference)})": (
            round(after.difference, 1) > round(before.difference, 1)
        ),
        f"some precision in each bin (±{number(after.bin_difference)} against ±{number(before.bin_difference)})": (
            round(after.bin_difference, 1) > round(before.bin_difference, 1)
        ),
    }
    lost = [loss for loss, applies in losses.items() if applies]
    return [f"It gives up {listed(lost)}."] if lost else []


def _other_contrasts(expected: Forecast) -> list[str]:
    others = [f"±{number(width)} for {SUBJECTS[kind]}" for kind, width in expected.others.items()]
    return [f"Over all pairs, expect {listed(others)}."] if others else []


def make_plan(
    items: pd.DataFrame, bins: Bins, *, per_cell: int, answers_per_pair: int, block_size: int,
    blocks_per_person: int, seed: int, margin: float, price: Callable[[int], str], conditions: int = 1,
    kinds: Sequence[Kind] = (Kind.PEOPLE_MODEL,), own: pd.DataFrame | None = None,
    precision: float | None = None, overall: bool = False,
) -> Plan:  # fmt: skip
    """`items` is as `build_pairs` takes it, and the first of the `kinds` of contrast is the primary one.

    `precision` is its wanted half-width, in points, in a bin or, with `overall`, over all pairs. Without one, the
    goal is the current design's precision for less. With the researcher's `own` pairs, only the answers can vary.
    """
    if precision is not None and not 0 < precision <= 100:
        raise Refusal("The wanted precision is the half-width of an interval, in points: above 0, and 100 at most.")
    paired = items[items["fold"] >= 0]
    build = cache(lambda size: build_pairs(items, bins, size, seed) if own is None else own)

    @cache
    def expect(design: Design) -> Forecast:
        return forecast(
            paired, build(design.per_cell), answers_per_pair=design.answers_per_pair, block_size=block_size,
            blocks_per_person=blocks_per_person, kinds=kinds if design == current else kinds[:1],
        )  # fmt: skip

    def width(design: Design) -> float:
        return expect(design).difference if overall else expect(design).bin_difference

    # Both goals are judged on the figures as they are shown.
    def precise(design: Design) -> bool:
        return width(design) <= wanted or (precision is not None and round(width(design), 1) <= precision)

    def powerful(design: Design) -> bool:
        return round(expect(design).power(margin), 2) >= POWER

    if own is None:
        cells = capacity(items, bins)["capacity"]
        current, room = Design(len(cells), per_cell, answers_per_pair, block_size, conditions), int(cells.min())
    else:
        current, room = Design(1, len(own), answers_per_pair, block_size, conditions), None
    wanted = precision or width(current)
    goal = f"±{number(wanted)} points {'overall' if overall else 'in each bin'}"
    designs = {CURRENT: current}
    advice = [" ".join([describe_power(expect(current), margin, kinds[0]), *_other_contrasts(expect(current))])]
    people = counted(paired["person"].nunique(), "person", "people")

    def described(design: Design) -> str:
        return f"{design} ({design.per_cell:,} per cell)" if own is None else str(design)

    best = cheapest(current, room, precise) if pd.notna(wanted) else None
    if precise(current) and (best is None or best.sittings >= current.sittings):
        advice.append(f"No cheaper design was found that gives {goal}.")
    elif best:
        designs[RECOMMENDED] = best
        cost = f"{best.sittings / current.sittings:.0%} of the cost of {current}"
        reach = f"The cheapest design found for {goal} is {described(best)}, at {cost}."
        advice.append(" ".join([reach, *_trade(current, best, expect)]))
        if precision and best.answers_per_pair < VOTERS and (voting := cheapest(current, room, precise, VOTERS)):
            designs["With a majority"] = voting
    elif precision:
        designs["Largest tried"] = largest = ladder(current, room, ANSWERS_PER_PAIR[-1])[-1]
        advice.append(
            f"No design tried reaches {goal}: even {largest} gives ±{number(width(largest))}. "
            f"The pairs come from {people}, and more people would help more than more answers."
        )

    if not powerful(current):
        aim = f"{POWER:.0%} power within {margin:g} points"
        if strong := cheapest(current, room, powerful):
            designs[f"For {POWER:.0%} power"] = strong
            advice.append(f"The cheapest design found with {aim} is {described(strong)}.")
        else:
            advice.append(f"No design tried on these {people} reaches {aim}. Add people, or choose a wider margin.")
    options = {name: Option(design, expect(design)) for name, design in designs.items()}
    return Plan(options, [*advice, ASSUMPTIONS], margin, price, drawn=own is None)
