"""What a participant does in the page."""

import time

from playwright.sync_api import expect

from studies.models import Answer, Sitting, Trial
from studies.participation import motion
from tests.factories import launched_study, make_dataset

expect.set_options(timeout=15_000)

PLAIN = {
    "bins": "0.5,15", "per_cell": 2, "block_size": 3, "catch_trials": 0, "practice_trials": 0, "too_fast_ms": 0,
    "motion_check": False, "exclude_automated": False,
}  # fmt: skip
TOUCH = {"has_touch": True, "is_mobile": True}
UPRIGHT = {"viewport": {"width": 360, "height": 640}, **TOUCH}
SIDEWAYS = {"viewport": {"width": 640, "height": 360}, **TOUCH}
SHORT_LAPTOP = {"viewport": {"width": 1093, "height": 500}}
PAID = {"route": "link", "reward": "1.50", "currency": "EUR", "minutes": 5}


def small_study(pictures="plain", **fields):
    """Two blocks of three pairs, with three seats each."""
    return launched_study(make_dataset(24, pictures=pictures), **PLAIN | fields)


def on_screen(page, name):
    expect(page.locator(f"section#{name}")).to_be_visible()


def consent(page):
    page.locator("#adult").check()
    page.locator("#agree").click()


def agree(page):
    consent(page)
    page.locator("#begin").click()


def await_pair(page, number):
    """Until the pair with this number is up, and takes an answer on either side."""
    page.locator("#count", has_text=f" {number} ").wait_for()
    page.locator("#pair:not(:has([aria-disabled=true]))").wait_for()


def right_sides():
    def side(trial):
        if trial.catch_answer:
            return trial.catch_answer
        return "left" if (trial.pair.photo_a.value > trial.pair.photo_b.value) == trial.a_on_left else "right"

    return [side(trial) for trial in Trial.objects.filter(seat=Sitting.objects.latest("pk").seat).order_by("position")]


def answer(page, positions=range(3)):
    for position in positions:
        await_pair(page, position + 1)
        page.locator("#question").press(f"Arrow{right_sides()[position].title()}")


def follow_dots(page, tries_left=2, off_by=0):
    page.locator("#start-dots").click()
    for number, direction in enumerate(motion.directions(Sitting.objects.latest("pk").secret, tries_left), 1):
        page.locator("#clip", has_text=f"{number} /").wait_for()
        page.locator(f"#arrows [value='{(direction + off_by) % 8}'][aria-disabled=false]").press("Enter")


def withdraw(page):
    page.locator("#withdraw").click()
    page.locator("#confirm-withdraw").click()


def eventually(page, holds):
    deadline = time.monotonic() + 15
    while not holds() and time.monotonic() < deadline:
        page.wait_for_timeout(30)
    assert holds()


def await_answers(page, count):
    eventually(page, lambda: Answer.objects.count() == count)


def choices():
    return list(Answer.objects.order_by("trial__position").values_list("choice", flat=True))
