"""What a study can expect before any money is spent."""

from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

import pandas as pd
from django.db.models import F
from pydantic import BaseModel

from studies import recruiting
from studies.analysis.contrasts import Kind
from studies.analysis.forecast import forecast
from studies.design.bins import Bins
from studies.design.own import place_pairs
from studies.design.pairs import making_room
from studies.lifecycle.own_pairs import listed_pairs
from studies.lifecycle.prepare import cell_capacity, pairable_items
from studies.lifecycle.primary import planned_contrasts, primary_contrast
from studies.models import Pair, Study
from studies.participation.texts import task_minutes
from studies.reports.plan import RECOMMENDED, Plan, describe_power, make_plan

# The launch page waits for its forecast, so that one is kept small.
QUICK_ANSWERS = 12_000
QUICK_RUNS = 20


class CellCapacity(NamedTuple):
    category: str
    bin_low: float
    bin_high: float
    capacity: int


class CapacityResult(BaseModel):
    """What a capacity job stores, with the settings that it holds for."""

    settings: dict[str, Any] = {}
    cells: list[CellCapacity] = []
    advice: list[str] = []


class Recommended(BaseModel):
    per_cell: int
    answers_per_pair: int


class PlanResult(BaseModel):
    """What a plan job stores, with the settings that it holds for."""

    settings: dict[str, Any] = {}
    header: list[str] = []
    rows: list[list[str]] = []
    advice: list[str] = []
    recommended: Recommended | None = None


def _kinds(study: Study) -> list[Kind]:
    """The primary contrast's kind first. A study with nothing to compare yet is planned as if it had a model."""
    primary = primary_contrast(study)
    kinds = [primary.kind if primary else Kind.PEOPLE_MODEL, *(each.kind for each in planned_contrasts(study))]
    return list(dict.fromkeys(kinds))


def plan_study(study: Study, precision: float | None = None, *, overall: bool = False) -> Plan:
    """Takes some seconds. `precision` and `overall` are as for `make_plan`."""
    recruitment = recruiting.current(study)
    route = recruiting.route_of(recruitment)

    def price(sittings: int) -> str:
        if recruitment.reward:
            return recruitment.money(route.place_cost(sittings) * sittings)
        return f"{sittings * task_minutes(study) / 60:,.1f} unpaid hours"

    items, bins = pairable_items(study), Bins.parse(study.bins)
    settings = ["per_cell", "answers_per_pair", "block_size", "blocks_per_person", "seed", "margin"]
    plan = make_plan(
        items,
        bins,
        own=place_pairs(items, listed_pairs(study), bins, study.seed) if study.file else None,
        conditions=len(study.all_conditions),
        kinds=_kinds(study),
        price=price,
        precision=precision,
        overall=overall,
        **{name: getattr(study, name) for name in settings},
    )
    audit = ["The audit's pairs, which go to people too, cost extra."] if study.audit_people else []
    return replace(plan, advice=plan.advice + audit)


def power_sentence(study: Study) -> str:
    """For the launch confirmation, from the pairs that the study has built."""
    scored = study.pairs.filter(kind=Pair.Kind.SCORED)
    if not (count := scored.count()):
        return "The power is known once the pairs are built."
    step = min(ceil(count * study.answers_per_pair / QUICK_ANSWERS), count if study.file else study.per_cell)
    sample = scored.alias(turn=(F("number") - 1) % step).filter(turn=0).order_by("number")
    fields = {"item": "_id", "person": "__person", "value": "__value"}
    sides = {f"{name}_{side}": f"photo_{side}{path}" for side in "ab" for name, path in fields.items()}
    pairs = pd.DataFrame(
        sample.values_list("category", "bin_low", *sides.values()), columns=["category", "bin_low", *sides]
    )
    photos = pd.concat(pairs[[f"{name}_{side}" for name in fields]].set_axis(list(fields), axis=1) for side in "ab")
    kind = _kinds(study)[0]
    expected = forecast(
        photos.drop_duplicates(),
        pairs,
        answers_per_pair=study.answers_per_pair,
        block_size=study.block_size,
        blocks_per_person=study.blocks_per_person,
        kinds=[kind],
        max_runs=QUICK_RUNS,
    )
    basis = f" on one pair in {step}, so the whole study will do better" if step > 1 else ""
    return f"{describe_power(expected, study.margin, kind)} This is a forecast from simulated answers{basis}."


def capacity_result(study: Study) -> dict[str, Any]:
    cells = cell_capacity(study)
    rows = [CellCapacity(**row) for row in cells.to_dict("records")]
    advice = making_room(cells, study.per_cell)
    if advice and (fits := cells["capacity"].min()):
        advice.insert(0, f"They would all hold {fits}.")
    return CapacityResult(settings=study.settings(), cells=rows, advice=advice).model_dump(mode="json")


def plan_result(study: Study, **options: Any) -> dict[str, Any]:
    plan = plan_study(study, **options)
    table = plan.table()
    result = PlanResult(
        settings=study.settings(), header=list(table), rows=table.to_numpy().tolist(), advice=plan.advice
    )
    if better := plan.options.get(RECOMMENDED):
        per_cell = better.design.per_cell if plan.drawn else study.per_cell
        result.recommended = Recommended(per_cell=per_cell, answers_per_pair=better.design.answers_per_pair)
    return result.model_dump(mode="json")
