import numpy as np
import pytest
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st

from studies import recruiting
from studies.design.bins import PAPER_BINS, Bins
from studies.design.planning import ANSWERS_PER_PAIR, Design, cheapest, ladder
from studies.lifecycle.prepare import prepare
from studies.reports.outlook import plan_study, power_sentence
from studies.reports.plan import make_plan
from tests.analysis.made import people
from tests.factories import draft_study, make_dataset
from tests.reports.conftest import pairlab


def test_the_papers_design_can_be_had_for_half_and_rarely_shows_close_parity():
    design = {"per_cell": 20, "answers_per_pair": 3, "block_size": 30, "blocks_per_person": 1}
    plan = make_plan(
        people(419, np.random.default_rng(0)), Bins.parse(PAPER_BINS), **design, seed=0, margin=5, price=str
    )
    paper = plan.options["As set"].expected
    assert (paper.difference, paper.bin_difference) == pytest.approx((3.6, 11.3), abs=0.3)
    assert paper.power(3) < 0.15 < 0.65 < paper.power(5) < 0.85
    assert "1,350 pairs × 1 (30 per cell), at 50% of the cost" in plan.advice[1]
    assert "gives up agreement between people, the majority vote and some overall precision" in plan.advice[1]


@given(st.integers(1, 500), st.integers(1, 3000))
def test_the_search_finds_what_trying_every_design_would(capacity, need):
    current = Design(45, 1, 3, 30)

    def meets(design):
        return design.per_cell * design.answers_per_pair >= need

    every = (design for answers in ANSWERS_PER_PAIR for design in ladder(current, capacity, answers))
    assert cheapest(current, capacity, meets) == next(filter(meets, every), None)


def test_the_command_prices_a_design_and_says_when_a_goal_is_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setattr("studies.analysis.forecast.ANSWERS_SIMULATED", 0)  # The fewest runs will do here.
    people(20, np.random.default_rng(0))[["item", "person", "value"]].to_csv(tmp_path / "t.csv", index=False)
    command = f"plan {tmp_path / 't.csv'} --trait value --bins 0,30 --per-cell 60 --hourly-pay 15 --fee 20"
    output = pairlab(f"{command} --precision 1 --overall --margin 50")
    assert "7.20" in output  # 6 sittings of 4 minutes
    assert "No design tried reaches ±1.0 points overall" in output
    with pytest.raises(CommandError, match="--block-size should be from 1"):
        pairlab(f"{command} --block-size 0")


def test_a_study_is_planned_at_its_own_price_and_shows_its_power_at_launch(db):
    study = draft_study(make_dataset(pictures=None), margin=40)
    recruiting.configure(study, {"reward": "1.50", "currency": "GBP"})
    plan = plan_study(study)
    assert plan.table().set_index("Design").loc["Cost", "As set"] == "9.00 GBP"
    prepare(study)
    assert "within the margin of 40 points, and 0% within 3" in power_sentence(study)
