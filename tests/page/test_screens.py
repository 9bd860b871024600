"""How the screens look. Set PAIRLAB_SCREENSHOTS to a folder to keep a picture of each."""

import os
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse
from playwright.sync_api import expect

from studies import recruiting
from studies.languages import catalogues
from studies.models import Answer, Sitting
from tests.page.driving import (
    PAID,
    SHORT_LAPTOP,
    SIDEWAYS,
    UPRIGHT,
    agree,
    answer,
    await_answers,
    await_pair,
    consent,
    on_screen,
    right_sides,
    small_study,
    withdraw,
)

# Anything that spills out of the window or, in a trial, lies on something else.
MISFITS = """() => {
    const boxes = [...document.querySelectorAll("h1, #count, .choice, .quiet")].filter((e) => e.checkVisibility())
        .map((e) => Object.assign(e.getBoundingClientRect(), {name: e.id}));
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    const page = document.documentElement;
    return [
        page.scrollWidth > page.clientWidth && "too wide",
        !trial.hidden && page.scrollHeight > page.clientHeight && "too tall",
        ...boxes.flatMap((a) => boxes.filter((b) => a != b && meet(a, b)).map((b) => `${a.name} on ${b.name}`)),
    ].filter(Boolean);
}"""


def accessibility_faults(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    return page.evaluate("axe.run().then((found) => found.violations.map((violation) => violation.id))")


@pytest.mark.parametrize(("language", "device"), [("en", SHORT_LAPTOP), ("de", UPRIGHT), ("ja", SIDEWAYS)])
def test_every_step_is_accessible_fits_the_screen_and_is_in_the_language(open_page, language, device):
    fields = {"practice_trials": 1, "about_you": "A\nB | 1 | 2", "motion_check": True, "route": PAID}
    study = small_study("faces", language=language, contact="lab@example.org", **fields)
    page = open_page("about:blank", **device)
    requested, touch = [], "has_touch" in device
    page.on("request", lambda request: requested.append(request.url.removeprefix("blob:")))
    link = recruiting.task_url(study)
    page.goto(link)
    # The longest fixed run of words in each message that this language words otherwise.
    english = [
        max(catalogues.PLACEHOLDER.split(message)[::2], key=len).strip()
        for message, own in catalogues.shipped(language).items()
        if own != message
    ]

    def check(screen, step=""):
        on_screen(page, screen)
        # The audit is slow, and only these two screens are laid out differently on a phone.
        if not touch or screen in ("trial", "dots"):
            assert accessibility_faults(page) == [], screen
        assert page.evaluate(MISFITS) == [], screen
        text = page.inner_text("body")
        assert [words for words in english if len(words) > 5 and words in text] == []
        if folder := os.environ.get("PAIRLAB_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"task-{language}-{step or screen}.png")

    # Only photos are tapped: at a test's pace, taps on two screens' buttons would make one double tap.
    choose = page.tap if touch else page.click

    check("consent")
    assert page.get_attribute("html", "lang") == language
    assert {"en": "1.50 EUR", "de": "1,50\xa0€", "ja": "€1.50"}[language] in page.inner_text("#consent")
    page.click("#agree")
    assert not Sitting.objects.exists()
    consent(page)
    check("instructions")
    page.click("#begin")
    await_pair(page, 1)
    choose("#right")
    expect(page.locator("#next")).to_be_visible()
    check("trial", "practice")
    page.click("#next")
    check("ready")
    page.click("#go")
    await_pair(page, 1)
    check("trial")
    left, right = (page.locator(f"#{side} img").bounding_box() for side in ("left", "right"))
    assert (left["y"], left["width"], left["height"]) == pytest.approx(
        (right["y"], right["width"], right["height"]), abs=0.1
    )
    assert left["width"] >= (178 if device is UPRIGHT else 240)
    for position, side in enumerate(right_sides()):
        await_pair(page, position + 1)
        choose(f"#{side}")
    check("motion")
    page.click("#start-dots")
    check("dots")
    page.goto(link)
    check("who")
    page.click("#same-person")
    page.click("#no-dots")
    page.select_option("#about select", "2")
    check("about")
    page.click("#about-form .primary")
    check("finished")

    sitting = Sitting.objects.get()
    assert (sitting.device, sitting.about_you) == ("phone" if touch else "desktop", {"B": "2"})
    assert (sitting.motion, sitting.excluded_by) == ("declined", ["failed-motion"])
    given = list(sitting.answers.order_by("trial__position"))
    assert [(each.choice, each.input) for each in given] == [(s, "touch" if touch else "mouse") for s in right_sides()]
    assert [each.shown_px for each in given] == pytest.approx([left["width"]] * 3, abs=1)
    assert all(url.startswith(link.split("/s/")[0]) for url in requested)

    page.click("#withdraw")
    check("finished", "confirm")
    page.click("#confirm-withdraw")
    check("withdrawn")
    assert not Answer.objects.exists()


def test_a_study_can_require_a_size_before_consent_and_holds_to_it(open_page):
    page = open_page(recruiting.task_url(small_study(least_photo_px=240)), **UPRIGHT)
    expect(page.locator("#unfit")).to_contain_text("240 pixels")
    assert page.is_disabled("#agree")
    page.set_viewport_size(SIDEWAYS["viewport"])
    agree(page)
    await_pair(page, 1)
    page.set_viewport_size(UPRIGHT["viewport"])
    answer(page, [0])
    expect(page.locator("#feedback")).to_contain_text("more room")
    assert page.locator(".pair img").count() == 0
    page.set_viewport_size(SIDEWAYS["viewport"])
    answer(page, [1])
    await_answers(page, 2)
    assert min(Answer.objects.values_list("shown_px", flat=True)) >= 240


def test_the_photos_take_the_room_in_any_window(open_page):
    page = open_page(recruiting.task_url(small_study(language="fr")))
    agree(page)
    await_pair(page, 1)
    least = {(568, 320): 240, (802, 293): 240, (844, 390): 320, (1093, 500): 430, (768, 1024): 370, (1920, 950): 760}
    for (width, height), side in least.items():
        page.set_viewport_size({"width": width, "height": height})
        assert page.locator("#left .frame").bounding_box()["width"] >= side
        assert page.evaluate(MISFITS) == [], (width, height)


def test_a_researcher_previews_any_condition_and_nothing_is_stored(open_page, admin_client, settings):
    study = small_study(conditions=[{"name": "long"}, {"name": "glance", "exposure_ms": 50}], block_size=1)
    page, site = open_page("about:blank"), settings.PAIRLAB_LOCAL_URL
    page.context.add_cookies([{"name": "sessionid", "value": admin_client.cookies["sessionid"].value, "url": site}])
    page.goto(f"{site}{reverse('admin:preview', args=[study.pk])}?condition=glance")
    consent(page)
    expect(page.locator("#brief-note")).to_be_visible()
    page.click("#begin")
    page.click("#left")
    on_screen(page, "finished")
    assert not Sitting.objects.exists()


def test_a_study_can_require_a_kind_of_device(open_page):
    link = recruiting.task_url(small_study(devices="computer"))
    phone, computer = open_page(link, **UPRIGHT), open_page(link)
    expect(phone.locator("#unfit")).to_contain_text("needs a laptop or desktop")
    assert phone.is_disabled("#agree")
    consent(computer)
    on_screen(computer, "instructions")


def test_a_researchers_own_wording_is_shown_as_text(open_page):
    own = {
        "Withdraw from the study": "<b>Leave</b> & 100%",
        "Pair %(number)s of %(total)s": "<i> %(number)s 5% %(total)s",
    }
    page = open_page(recruiting.task_url(small_study(language="ar", wording=catalogues.po_text(
        {english: own.get(english, english) for english in catalogues.english_messages()}
    ))))  # fmt: skip
    agree(page)
    await_pair(page, 1)
    assert (page.inner_text("#withdraw"), page.inner_text("#count")) == ("<b>Leave</b> & 100%", "<i> 1 5% 3")
    assert page.get_attribute("html", "dir") == "rtl"
    assert page.locator("#left").bounding_box()["x"] < page.locator("#right").bounding_box()["x"]
    withdraw(page)
    on_screen(page, "withdrawn")
