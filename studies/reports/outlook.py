"""What a study can expect before any money is spent."""

from dataclasses import replace
from math import ceil
from typing import Any

import pandas as pd
from django.db.models import F

from studies import recruiting
from studies.analysis.forecast import forecast
from studies.design.bins import Bins
from studies.lifecycle.prepare import cell_capacity, pairable_items
from studies.models import Pair, Study
from studies.participation.texts import task_minutes
from studies.reports.plan import Plan, describe_power, make_plan

# The launch page waits for its forecast, so that one is kept small.
QUICK_ANSWERS = 12_000
QUICK_RUNS = 20


def plan_study(study: Study, precision: float | None = None, *, overall: bool = False) -> Plan:
    """Takes some seconds. `precision` and `overall` are as for `make_plan`."""
    recruitment = recruiting.current(study)
    route = recruiting.route_of(recruitment)

    def price(sittings: int) -> str:
        if recruitment.reward:
            return recruitment.money(route.place_cost(sittings) * sittings)
        return f"{sittings * task_minutes(study) / 60:,.1f} unpaid hours"

    settings = ["per_cell", "answers_per_pair", "block_size", "blocks_per_person", "seed", "margin"]
    plan = make_plan(
        pairable_items(study),
        Bins.parse(study.bins),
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
    step = min(ceil(count * study.answers_per_pair / QUICK_ANSWERS), study.per_cell)
    sides = [f"photo_{side}{field}" for side in "ab" for field in ("_id", "__person", "__value")]
    sample = scored.alias(turn=(F("number") - 1) % step).filter(turn=0).order_by("number")
    rows = list(sample.values_list("category", "bin_low", *sides))
    photos = [photo for row in rows for photo in (row[2:5], row[5:])]
    expected = forecast(
        pd.DataFrame(photos, columns=["item", "person", "value"]).drop_duplicates(),
        pd.DataFrame([(*row[:3], row[5]) for row in rows], columns=["category", "bin_low", "item_a", "item_b"]),
        Bins.parse(study.bins),
        answers_per_pair=study.answers_per_pair,
        block_size=study.block_size,
        blocks_per_person=study.blocks_per_person,
        max_runs=QUICK_RUNS,
    )
    basis = f" on one pair in {step}, so the whole study will do better" if step > 1 else ""
    return f"{describe_power(expected, study.margin)} This is a forecast from simulated answers{basis}."


def capacity_result(study: Study) -> dict[str, Any]:
    return {"settings": study.settings(), "cells": cell_capacity(study).to_numpy().tolist()}


def plan_result(study: Study, **options: Any) -> dict[str, Any]:
    plan = plan_study(study, **options)
    table, better = plan.table(), plan.options.get("Recommended")
    return {
        "settings": study.settings(),
        "header": list(table),
        "rows": table.to_numpy().tolist(),
        "advice": plan.advice,
        "recommended": better and {name: int(getattr(better[0], name)) for name in ("per_cell", "answers_per_pair")},
    }
