import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection
from django.utils import timezone

from studies.lifecycle import recruit
from studies.models import Answer, Pair, Sitting, Trial
from studies.participation import progress, seats
from studies.participation.dealing import add_seats, deal_late, deal_makeup
from studies.participation.quality import checks_in_words
from studies.participation.retiring import retire_pairs
from studies.rehearsal.participants import CIRCLE, STAR, Refused, TaskClient, shown_in
from tests.factories import complete, launched_study, ready_study
from tests.participation.checks import PAID, assert_exactly_filled, let_leases_lapse

ONE_SEAT = {"block_size": 24, "answers_per_pair": 1}


def states(study):
    return list(study.sittings.order_by("pk").values_list("state", flat=True))


def at_once(*calls):
    def run(call):
        try:
            with suppress(Refused):
                return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def test_catch_and_practice_show_nobody_from_a_scored_pair_or_from_each_other(db):
    study = launched_study(catch_kind="faces")
    people = {
        kind: {
            person
            for row in study.pairs.filter(kind=kind).values_list("photo_a__person", "photo_b__person")
            for person in row
        }
        for kind in Pair.Kind
    }
    assert people["catch"] and people["practice"] and not people["catch"] & people["practice"]
    assert not people["scored"] & (people["catch"] | people["practice"])
    for trial in Trial.objects.filter(seat__study=study).exclude(catch_answer=""):
        assert (trial.catch_answer == "left") == (
            (trial.pair.photo_a.value > trial.pair.photo_b.value) == trial.a_on_left
        )


@pytest.mark.parametrize("seed", range(4))
def test_pairs_fill_exactly_when_people_leave_and_return_late(visit, seed):
    study, rng, away = launched_study(block_size=4, blocks_per_person=2, catch_trials=1), random.Random(seed), []
    finished = []
    while seats.open_count(study):
        try:
            task = finished.pop().arrive() if finished and rng.random() < 0.5 else visit(study)
            if not task.entry:
                continue
            task.consent()
        except Refused:
            let_leases_lapse(study)
            continue
        if rng.random() < 0.3:
            complete(task, stop_after=rng.randrange(task.sitting["trials"]))
            away.append(task)
        else:
            complete(task)
            finished.append(task)
        if rng.random() < 0.2:
            let_leases_lapse(study)
        if away and rng.random() < 0.15:
            complete(away.pop(0).arrive())
    for task in away[::2]:
        complete(task.arrive())
    assert_exactly_filled(study)
    assert max(Counter(study.sittings.values_list("participant", flat=True)).values()) == 2
    assert {(wanted, got) for *_, wanted, got in progress.by_cell(study)} == {(12, 12)}


def test_the_first_to_finish_wins_and_a_withdrawal_passes_the_seat_on(visit):
    study = launched_study(**ONE_SEAT)
    slow = visit(study).consent()
    with pytest.raises(Refused, match="Every place is taken"):
        visit(study)  # Before consent.
    let_leases_lapse(study)
    quick = visit(study)
    complete(quick)
    complete(slow)
    assert states(study) == ["surplus", "won"]

    quick.post("withdraw")
    assert states(study) == ["won", "withdrawn"]
    withdrawn = study.sittings.get(state="withdrawn")
    assert withdrawn.finished_at and not withdrawn.answers.exists()
    assert_exactly_filled(study)


def test_working_renews_the_lease(visit):
    study = launched_study(**ONE_SEAT)
    task = visit(study).consent()
    let_leases_lapse(study)
    task.post("answers", answers=[{"position": 0, "choice": "left", "ms": 900}], renew=True)
    with pytest.raises(Refused, match="Every place is taken"):
        visit(study).consent()


@pytest.mark.parametrize("leave", [lambda task: complete(task, correct=False), lambda task: task.post("withdraw")])
def test_an_excluded_or_withdrawn_sittings_seat_is_offered_again_at_once(visit, leave):
    study = launched_study(**ONE_SEAT)
    leave(visit(study).consent())
    complete(visit(study))
    assert_exactly_filled(study)


def skip_scored(task, choices):
    scored = Trial.objects.filter(seat__sittings=task.sitting["id"], catch_answer="").values_list("position", flat=True)
    for position, choice in zip(scored, choices, strict=False):
        task.answer(position, choice)
    complete(task)


def test_skipped_and_unseen_pairs_are_asked_again_before_the_study_closes(visit):
    study = launched_study(**ONE_SEAT)
    skip_scored(visit(study).consent(), ["skip", "unseen"])
    recruit.sync(study)
    task = visit(study).consent()
    assert task.sitting["trials"] == 2 + study.catch_trials
    complete(task)
    recruit.sync(study)
    study.refresh_from_db()
    assert study.state == "closed"
    assert_exactly_filled(study)


def test_a_withdrawal_after_a_makeup_round_never_overfills_a_pair(visit):
    study = launched_study(**ONE_SEAT)
    skipper = visit(study).consent()
    skip_scored(skipper, ["skip"])
    deal_makeup(study)
    complete(visit(study))
    skipper.post("withdraw")
    deal_makeup(study)
    complete(visit(study))
    assert_exactly_filled(study)


def test_the_answer_key_comes_from_the_secret_and_the_pairs_from_the_seed(db):
    first = ready_study()
    second = ready_study(first.dataset)
    pairs = [list(study.pairs.order_by("pk").values_list("photo_a", "photo_b")) for study in (first, second)]
    assert pairs[0] == pairs[1]
    for one, other in zip(first.seats.order_by("pk"), second.seats.order_by("pk"), strict=True):
        keys = [
            [(left[1] > right[1], left in (STAR, CIRCLE)) for left, right in shown_in(seat.pk)] for seat in (one, other)
        ]
        assert keys[0] != keys[1]


@pytest.mark.parametrize("route", [None, PAID], ids=["unpaid", "paid"])
def test_one_network_cannot_hold_every_place(visit_from, route):
    study = launched_study(route=route)
    hoarded = [visit_from(0, study).consent() for _ in range(6)]
    for task in hoarded:
        task.post("answers", answers=[{"position": 0, "choice": "unseen", "ms": 0}], renew=True)
    assert study.sittings.values("seat").distinct().count() == 6  # As a class would, each gets a seat of their own.
    for network in range(1, 6):
        complete(visit_from(network, study))
    assert states(study).count("won") == 5

    let_leases_lapse(study)
    hoarded[0].arrive()  # Reloading renews nothing.
    assert not seats.open_seats(study).filter(free_at__gt=timezone.now()).exists()


def test_a_sitting_that_gave_up_its_paid_place_goes_on_only_within_the_budget(visit_from):
    study = launched_study(route=PAID)
    hoarded = [visit_from(0, study).consent() for _ in range(6)]
    with pytest.raises(Refused, match="paid places are taken"):
        visit_from(0, study).consent()
    complete(hoarded[1], stop_after=99)  # Someone who pauses before the motion check keeps their place.
    Answer.objects.update(received_ms=0)
    for task in hoarded[2:]:
        task.answer(0, "left")  # So do people at work.
    newcomer = visit_from(1, study).consent()
    with pytest.raises(Refused, match="paid places are taken"):
        visit_from(2, study)
    with pytest.raises(Refused, match="paid places are taken"):
        hoarded[0].answer(0, "left")
    newcomer.post("withdraw")
    complete(hoarded[0])
    assert states(study)[0] == "won"


def test_people_are_dealt_to_conditions_in_balance_and_kept_in_theirs(visit):
    conditions = [{"name": "long"}, {"name": "brief", "exposure_ms": 200}, {"name": "briefer", "exposure_ms": 100}]
    study = launched_study(conditions=conditions, answers_per_pair=1, blocks_per_person=2)
    people = [visit(study).consent() for _ in range(3)]
    assert sorted(task.sitting["exposureMs"] for task in people) == [0, 100, 200]
    for task in people:
        exposure = task.sitting["exposureMs"]
        if exposure == 200:
            skip_scored(task, ["skip"])
        else:
            complete(task)
        assert task.consent().sitting["exposureMs"] == exposure
        complete(task)
    assert progress.by_condition(study) == [("long", 2, 2), ("brief", 2, 2), ("briefer", 2, 2)]

    deal_makeup(study)
    assert [seat.condition for seat in seats.open_seats(study)] == [1]
    complete(visit(study))
    assert_exactly_filled(study)
    study.answers_per_pair = 2
    study.save()
    add_seats(study, before=1)
    while seats.open_count(study):
        complete(visit(study))
    assert_exactly_filled(study)
    assert {(wanted, got) for *_, wanted, got in progress.by_cell(study)} == {(24, 24)}


def test_a_lost_catch_pair_leaves_every_sitting_its_checks(visit):
    study = launched_study(catch_kind="faces", catch_trials=4)
    at_work = visit(study).consent()
    retire_pairs(study, study.pairs.filter(kind=Pair.Kind.CATCH))
    for task in (at_work.arrive(), visit(study).consent()):
        catches = [position for position, (left, _) in enumerate(task.shown()) if left in (STAR, CIRCLE)]
        assert len(catches) == 4 and all(f"{position}/shapes" in task.photos(catches) for position in catches)
        complete(task, correct=False)
    assert states(study) == ["excluded"] * 2 and "a star beside a circle" in checks_in_words(study)
    deal_late(study, study.pairs.filter(kind=Pair.Kind.SCORED, number=1), seats=1)
    assert study.seats.latest("pk").trials.exclude(catch_answer="").count() == 4


def test_a_large_studys_cells_are_tallied_by_the_sweep(visit, monkeypatch):
    monkeypatch.setattr(progress, "MAX_SEATS_COUNTED_LIVE", 1)
    study = launched_study()
    complete(visit(study))
    assert sum(cell[-1] for cell in progress.by_cell(study)) == 0
    progress.refresh_tally(study)
    assert sum(cell[-1] for cell in progress.by_cell(study)) == 12


@pytest.mark.django_db(transaction=True)
def test_one_persons_simultaneous_consents_make_one_sitting(visit, http):
    study = launched_study()
    link = visit(study).link
    tabs = [TaskClient(http, link).arrive() for _ in range(8)]
    at_once(*(tab.consent for tab in tabs))
    assert {tab.sitting["id"] for tab in tabs} == {study.sittings.get().pk}


@pytest.mark.django_db(transaction=True)
def test_simultaneous_people_never_share_a_seat_on_a_link(visit_from):
    study = launched_study()
    at_once(*(partial(complete, visit_from(network, study)) for network in range(12)))
    assert states(study) == [Sitting.State.WON] * 6
    assert Answer.objects.count() == 6 * 19
    assert_exactly_filled(study)


@pytest.mark.django_db(transaction=True)
def test_simultaneous_finishers_of_one_seat_have_one_winner(visit):
    study, tasks = launched_study(**ONE_SEAT), []
    for _ in range(6):
        tasks.append(visit(study))
        complete(tasks[-1], stop_after=99)
        let_leases_lapse(study)
    at_once(*(task.finish for task in tasks))
    assert sorted(states(study)) == ["surplus"] * 5 + ["won"]
