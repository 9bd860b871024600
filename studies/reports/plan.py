"""A plan: what a design can expect, beside cheaper or stronger ones, with advice in words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from textwrap import fill

import pandas as pd

from studies.analysis.forecast import Forecast, forecast
from studies.design.bins import Bins
from studies.design.pairs import build_pairs, capacity
from studies.design.planning import Design, cheapest, ladder
from studies.errors import Refusal
from studies.phrases import counted, listed
from studies.reports.wording import number

WANTED_POWER = 0.8
TIGHT_MARGIN = 3
VOTERS = 3
CURRENT, RECOMMENDED = "As set", "Recommended"
ASSUMPTIONS = (
    "These are forecasts from simulated answers on this table's own pairs, assuming raters and a model about as "
    "good as the Face-to-BMI paper's. Costs leave out replacements for excluded or abandoned sittings."
)


@dataclass(frozen=True)
class Plan:
    options: dict[str, tuple[Design, Forecast]]
    advice: list[str]
    margin: float
    price: Callable[[int], str]  # of so many sittings

    def table(self) -> pd.DataFrame:
        """Text cells: a row for each measure, named in the first column, and a column for each design."""
        columns = {
            name: {
                "Pairs": f"{design.pairs:,}",
                "Pairs per cell": f"{design.per_cell:,}",
                "Answers per pair": f"{design.answers_per_pair:,}",
                "Sittings": f"{design.sittings:,}",
                "Cost": self.price(design.sittings),
                "People's accuracy, ± points": number(expected.accuracy),
                "Overall difference, ± points": number(expected.difference),
                "Difference in a bin, ± points": number(expected.bin_difference),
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


def describe_power(expected: Forecast, margin: float) -> str:
    if pd.isna(expected.difference):
        return "This design is too small to give an interval for the difference between people and the model."
    tight = f", and {_chance(expected.power(TIGHT_MARGIN))} within {TIGHT_MARGIN}" * (margin > TIGHT_MARGIN)
    return (
        f"Expect the difference between people and the model to be known to ±{number(expected.difference)} points. "
        f"If they are truly level, the power to show it is {_chance(expected.power(margin))} within the margin of "
        f"{margin:g} points{tight}."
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


def make_plan(
    items: pd.DataFrame, bins: Bins, *, per_cell: int, answers_per_pair: int, block_size: int,
    blocks_per_person: int, seed: int, margin: float, price: Callable[[int], str],
    precision: float | None = None, overall: bool = False,
) -> Plan:  # fmt: skip
    """`items` is as `build_pairs` takes it. `precision` is the wanted half-width, in points, of the difference in
    a bin or, with `overall`, over all pairs. Without one, the goal is the current design's precision for less.
    """
    if precision is not None and not 0 < precision <= 100:
        raise Refusal("The wanted precision is the half-width of an interval, in points: above 0, and 100 at most.")
    paired = items[items["fold"] >= 0]
    build = cache(lambda size: build_pairs(items, bins, size, seed))

    @cache
    def expect(design: Design) -> Forecast:
        return forecast(
            paired, build(design.per_cell), bins,
            answers_per_pair=design.answers_per_pair, block_size=block_size, blocks_per_person=blocks_per_person,
        )  # fmt: skip

    def width(design: Design) -> float:
        return expect(design).difference if overall else expect(design).bin_difference

    cells = capacity(items, bins)["capacity"]
    current, room = Design(len(cells), per_cell, answers_per_pair, block_size), int(cells.min())
    wanted = precision or width(current)
    goal = f"±{number(wanted)} points {'overall' if overall else 'in each bin'}"
    designs, advice = {CURRENT: current}, [describe_power(expect(current), margin)]
    people = counted(paired["person"].nunique(), "person", "people")

    best = cheapest(current, room, lambda design: width(design) <= wanted) if pd.notna(wanted) else None
    if width(current) <= wanted and (best is None or best.sittings >= current.sittings):
        advice.append(f"No cheaper design was found that gives {goal}.")
    elif best:
        designs[RECOMMENDED] = best
        cost = f"{best.sittings / current.sittings:.0%} of the cost of {current}"
        reach = f"The cheapest design found for {goal} is {best} ({best.per_cell:,} per cell), at {cost}."
        advice.append(" ".join([reach, *_trade(current, best, expect)]))
        if precision and best.answers_per_pair < VOTERS:
            voting = cheapest(current, room, lambda design: width(design) <= wanted, VOTERS)
            designs |= {"With a majority": voting} if voting else {}
    elif precision:
        designs["Largest tried"] = largest = ladder(current, room, 9)[-1]
        advice.append(
            f"No design tried reaches {goal}: even {largest} gives ±{number(width(largest))}. "
            f"The pairs come from {people}, and more people would help more than more answers."
        )

    if expect(current).power(margin) < WANTED_POWER:
        strong = cheapest(current, room, lambda design: expect(design).power(margin) >= WANTED_POWER)
        aim = f"{WANTED_POWER:.0%} power within {margin:g} points"
        designs |= {f"For {WANTED_POWER:.0%} power": strong} if strong else {}
        advice.append(
            f"The cheapest design found with {aim} is {strong} ({strong.per_cell:,} per cell)."
            if strong
            else f"No design tried on these {people} reaches {aim}. Add people, or choose a wider margin."
        )
    options = {name: (design, expect(design)) for name, design in designs.items()}
    return Plan(options, [*advice, ASSUMPTIONS], margin, price)
