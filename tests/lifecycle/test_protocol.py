import hashlib

import pandas as pd
import pytest
from django.utils.html import linebreaks

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import editing, launch, pilot
from studies.lifecycle.prepare import prepare
from studies.lifecycle.register import adherence, register
from studies.reports.ethics import ethics_pack
from studies.reports.records import read_study
from studies.scoring import contestants
from tests.factories import draft_study, launched_study, make_dataset, ready_study
from tests.lifecycle.conftest import an_id, fill
from tests.scoring.conftest import score


def test_the_pack_follows_the_route_and_shows_the_consent_that_is_recorded(world):
    study = world.ready(study={"name": "<b>Bold</b>", "approval": "REC 1", "about_you": "Your job"})
    pack, site = ethics_pack(study), recruiting.route_of(world.recruitment).site
    launch.launch(study, launch.quote(study).token)
    consent = study.consent_texts.get()
    assert linebreaks(consent.text, autoescape=True) in pack and f"version {consent.version}" in pack
    assert ("0.60 USD" in consent.text) == (world.route != "sona") == ("course credit" not in consent.text)
    assert ("Learns who finished" in pack) == bool(site)
    assert ("A random return code" in pack) == (world.route == "link")
    assert "“Your job” (free text)" in pack and "<b>" not in pack and "img_" not in pack and "None minutes" not in pack


def test_a_pilot_is_paid_and_barred_wherever_the_route_can_tell_people_apart(world):
    main, piloted = world.ready(seats=1), an_id(world.route, 7654321)
    world.study = trial = pilot.make_pilot(main, 1)
    prepare(trial)
    launch.launch(trial, launch.quote(trial).token)
    with pytest.raises(Refusal, match=r"Close .* first"):
        launch.quote(main)
    assert world.times_paid(world.work(world.arrive(piloted))) == 1
    world.sync()
    assert not trial.contestants.exists() and not main.sittings.exists()
    world.study = main
    launch.launch(main, launch.quote(main).token)
    told = pilot.barring(recruiting.current(trial), world.recruitment)
    assert ("cannot" in told) == (world.route in ("link", "sona"))
    if world.route in ("mturk", "prolific"):
        assert not world.accept(piloted)
    elif "cannot" not in told:
        with pytest.raises(Refusal, match="related study"):
            world.arrive(piloted)
    assert world.work(world.arrive())


def test_a_pilots_proposal_is_adopted(visit):
    study = draft_study()
    recruiting.configure(study, {"reward": "2", "currency": "GBP", "budget": "500"})
    trial = pilot.make_pilot(study, 1)
    prepare(trial)
    assert launch.quote(trial).budget == 8
    launch.launch(trial, launch.quote(trial).token)
    fill(trial, visit)
    pilot.adopt(trial)
    study.refresh_from_db()
    route = recruiting.current(study)
    assert (study.too_fast_ms, route.minutes, str(route.reward), route.budget) == (750, 2, "0.30", 500)


def test_the_pairs_hash_can_be_checked_as_the_preregistration_says():
    study = ready_study(make_dataset(pictures=None))
    pairs = read_study(study, []).pairs
    lines = sorted("\t".join(sorted(pair)) + "\n" for pair in pd.DataFrame(pairs)[["item_a", "item_b"]].to_numpy())
    assert hashlib.sha256("".join(lines).encode()).hexdigest() in register(study).text
    assert register(study) == study.registrations.get()


def test_the_verdict_names_a_changed_margin_an_early_stop_and_models_since_removed(enter, visit):
    study = draft_study()
    enter(study, name="kept")
    tried = enter(study, name="tried", precision="fp32")
    prepare(study)
    assert score(study).finished
    contestants.remove_contestant(tried)
    register(study)
    kept = launched_study(study.dataset)
    editing.change(study, {"margin": 9})
    launch.launch(study)
    launch.close(study)
    verdict, *departures = adherence(study)
    assert "departed from" in verdict and verdict.endswith(": 2.")
    assert departures == [
        "Equivalence margin. Registered: 5 percentage points. Now: 9 percentage points.",
        "Collection stopped early, with 6 seats unfilled.",
    ]
    with pytest.raises(Refusal, match="before its launch"):
        register(kept)
