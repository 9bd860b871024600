"""The task page in Chromium. Set PAIRLAB_SCREENSHOTS to a folder to keep a picture of each step."""

import os
import time
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from studies import recruiting
from studies.lifecycle import launch, recruit
from studies.models import Answer, Sitting, Trial
from studies.rehearsal.mturk import LocalMTurk
from tests.conftest import chromium
from tests.factories import launched_study, make_dataset, ready_study

SHORT = {"block_size": 4, "catch_trials": 1, "practice_trials": 0, "too_fast_ms": 0}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True, "device_scale_factor": 2}
DESKTOP = {"viewport": {"width": 1280, "height": 720}}


@pytest.fixture(autouse=True)
def site(live_server, settings):
    settings.PAIRLAB_LOCAL_URL = live_server.url.replace("localhost", "127.0.0.1")


@pytest.fixture
def open_page(browser):
    contexts, errors = [], []

    def open_page(url, **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def agree(page):
    page.get_by_label("I am 18 or over").check()
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Continue").click()


def await_pair(page, label):
    expect(page.locator("#count")).to_contain_text(label, timeout=15_000)
    page.locator('#left[aria-disabled="false"]').wait_for()


def right_sides():
    trials = Trial.objects.filter(seat=Sitting.objects.latest("pk").seat).order_by("position")
    return ["left" if (t.pair.photo_a.value > t.pair.photo_b.value) == t.a_on_left else "right" for t in trials]


def answer(page, positions=range(5)):
    for position in positions:
        await_pair(page, f"Pair {position + 1} of")
        page.locator(f"#{right_sides()[position]}").click()


def await_answers(page, count):
    deadline = time.monotonic() + 15
    while Answer.objects.count() != count and time.monotonic() < deadline:
        page.wait_for_timeout(50)
    assert Answer.objects.count() == count


def await_thanks(page):
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible(timeout=15_000)


@pytest.mark.parametrize(("name", "device"), [("desktop", DESKTOP), ("phone", PHONE)])
def test_every_step_is_accessible_and_fits_the_screen(open_page, name, device):
    fields = SHORT | {"practice_trials": 1, "about_you": "Your age\nYour gender | woman | man | another"}
    study = launched_study(make_dataset(pictures="faces"), contact="the study team, lab@example.org", **fields)
    page = open_page("about:blank", **device)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(recruiting.task_url(study))

    def check(step):
        assert [found["id"] for found in Axe().run(page).response["violations"]] == [], step
        assert page.evaluate("document.documentElement.scrollWidth") <= device["viewport"]["width"]
        if folder := os.environ.get("PAIRLAB_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"task-{name}-{step}.png")

    def press(selector):
        (page.tap if name == "phone" else page.click)(selector)

    check("consent")
    press("text=Start")
    expect(page.locator("#consent")).to_be_visible()
    page.get_by_label("I am 18 or over").check()
    press("#consent-form .primary")
    page.locator("#begin").wait_for()
    check("instructions")
    press("#begin")
    await_pair(page, "Practice 1 of 1")
    press("#right")
    expect(page.locator("#feedback")).to_have_text("Correct: it is the person on the right.")
    check("practice")
    press("#next")
    check("ready")
    press("#go")
    await_pair(page, "Pair 1 of 5")
    check("trial")
    left, right = (page.locator(f"#{side} img").bounding_box() for side in ("left", "right"))
    assert (left["y"], left["width"], left["height"]) == pytest.approx(
        (right["y"], right["width"], right["height"]), abs=0.1
    )
    assert page.evaluate("document.documentElement.scrollHeight") <= device["viewport"]["height"]
    for position, side in enumerate(right_sides()):
        await_pair(page, f"Pair {position + 1} of")
        page.wait_for_timeout(260)
        press(f"#{side}")
    page.get_by_label("Your gender").select_option("another")
    check("about")
    press("#about-form .primary")
    await_thanks(page)
    check("debrief")

    sitting = Sitting.objects.get()
    assert (sitting.state, sitting.device, sitting.about_you) == ("won", name, {"Your gender": "another"})
    given = list(sitting.answers.order_by("trial__position"))
    assert [each.choice for each in given] == right_sides()
    assert {(each.input, each.shown_px) for each in given} == {
        ("touch" if name == "phone" else "mouse", round(left["width"]))
    }
    assert min(each.response_ms for each in given) >= 250
    assert all(url.startswith(page.url.split("/s/")[0]) for url in requested)

    press("#withdraw")
    check("withdraw")
    press("#confirm-withdraw")
    expect(page.get_by_role("heading", name="You have withdrawn")).to_be_visible()
    check("withdrawn")
    assert not Answer.objects.exists()


@pytest.mark.field_failure
def test_the_keyboard_alone_is_enough_and_raises_no_flag(open_page):
    page = open_page(recruiting.task_url(launched_study(**SHORT)))
    for key in ("Tab", "Space", "Tab", "Enter"):
        page.keyboard.press(key)
    page.locator("#begin").wait_for()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    for position, side in enumerate(right_sides()):
        await_pair(page, f"Pair {position + 1} of")
        page.keyboard.press(f"Arrow{side.title()}")
    await_thanks(page)
    assert Sitting.objects.get().flags == []
    assert list(Answer.objects.order_by("pk").values_list("choice", "input")) == [(s, "key") for s in right_sides()]


def test_reload_and_a_new_browser_resume_with_the_same_photos(open_page):
    page = open_page(recruiting.task_url(launched_study(**SHORT)))
    agree(page)
    answer(page, range(2))
    await_answers(page, 2)
    await_pair(page, "Pair 3 of")
    before = page.locator("#left img").screenshot()
    page.reload()
    other = open_page(page.url)
    for each in (page, other):
        await_pair(each, "Pair 3 of")
        assert each.locator("#left img").screenshot() == before
    answer(other, range(2, 5))
    answer(page, range(2, 3))
    await_thanks(other)
    assert (Sitting.objects.get().state, Answer.objects.count()) == ("won", 5)


def test_answers_given_offline_survive_a_reload_and_are_stored_once(open_page):
    page = open_page(recruiting.task_url(launched_study(**SHORT)))
    agree(page)
    # The first reply is lost after the server has stored it; then nothing gets through.
    page.route("**/t/answers", lambda route: route.abort())
    page.route("**/t/answers", lambda route: (route.fetch(), route.abort()), times=1)
    answer(page, range(3))
    expect(page.locator("#connection")).to_contain_text("connection has dropped")
    await_answers(page, 1)
    page.reload()
    answer(page, range(3, 5))
    expect(page.get_by_role("heading", name="Saving your answers")).to_be_visible()
    page.unroute("**/t/answers")
    await_thanks(page)
    assert list(Answer.objects.order_by("trial__position").values_list("choice", flat=True)) == right_sides()


def test_the_next_pair_needs_no_network(open_page):
    page = open_page(recruiting.task_url(launched_study(**SHORT)))
    agree(page)
    page.wait_for_function(
        "performance.getEntriesByType('resource').filter(e => e.name.includes('/photo/')).length == 10"
    )
    page.context.set_offline(True)
    answer(page)
    page.context.set_offline(False)
    await_thanks(page)
    assert Answer.objects.count() == 5


@pytest.mark.field_failure
def test_a_failed_photo_blocks_answering_and_is_not_held_against_anyone(open_page):
    page = open_page(recruiting.task_url(launched_study(**SHORT)))
    page.route("**/trial/{0,1}/right", lambda route: route.abort())
    agree(page)
    expect(page.locator("#feedback")).to_contain_text("did not load")
    page.keyboard.press("ArrowLeft")
    page.locator("#left").click(force=True)
    assert page.locator(".pair img").count() == 0 and not Answer.objects.exists()
    page.get_by_role("button", name="Go on without this pair").click()
    expect(page.locator("#count")).to_contain_text("Pair 2 of")
    expect(page.locator("#feedback")).to_contain_text("did not load")
    page.wait_for_timeout(1000)
    page.unroute_all()
    retried_at = time.monotonic()
    page.get_by_role("button", name="Try again").click()
    answer(page, [1])
    since_retry_ms = (time.monotonic() - retried_at) * 1000
    answer(page, range(2, 5))
    await_thanks(page)
    given = list(Answer.objects.order_by("trial__position"))
    assert given[0].choice == "unseen" and given[1].response_ms <= since_retry_ms
    assert (Sitting.objects.get().state, Sitting.objects.get().flags) == ("won", [])


def test_an_exposure_limit_hides_the_photos_and_time_away_and_skips_are_recorded(open_page):
    page = open_page(recruiting.task_url(launched_study(exposure_ms=200, **SHORT)))
    agree(page)
    await_pair(page, "Pair 1 of")
    expect(page.locator(".pair img")).to_have_count(0)
    page.evaluate("document.hasFocus = () => false; dispatchEvent(new Event('blur'))")
    page.wait_for_timeout(300)
    page.evaluate("delete document.hasFocus; dispatchEvent(new Event('focus'))")
    page.get_by_role("button", name="Skip this pair").click()
    await_answers(page, 1)
    assert Answer.objects.get().choice == "skip" and Answer.objects.get().away_ms >= 299


def test_declining_and_taking_a_second_block(open_page):
    study = launched_study(blocks_per_person=2, **SHORT)
    page = open_page(recruiting.task_url(study))
    page.get_by_role("button", name="No, thank you").click()
    expect(page.locator("#declined")).to_be_visible()
    page.reload()
    for another in (True, False):
        agree(page)
        answer(page)
        await_thanks(page)
        expect(page.locator("#another")).to_be_visible(visible=another)
        if another:
            page.click("#another")
    assert study.sittings.filter(state="won").count() == 2 and study.participants.count() == 1


@pytest.mark.field_failure
@pytest.mark.parametrize("framed", [True, False])
def test_a_hit_works_with_cookies_blocked(browser, tmp_path, framed):
    study = ready_study(simulated=True, **SHORT)
    profile = tmp_path / "profile"
    (profile / "Default").mkdir(parents=True)
    (profile / "Default" / "Preferences").write_text('{"profile": {"default_content_setting_values": {"cookies": 2}}}')
    launcher = browser.browser_type
    with (
        LocalMTurk(tmp_path / "mturk") as mturk,
        launcher.launch_persistent_context(profile, executable_path=chromium()) as context,
    ):
        recruiting.use_stand_in(study, mturk.url)
        launch.launch(study)
        page = context.new_page()
        hit = page.request.post(f"{mturk.url}/worker/accept", form={"workerId": "A1"}).json()
        page.goto(hit["frameUrl"].replace("127.0.0.1", "localhost") if framed else hit["taskUrl"])
        task = page.frame_locator("iframe") if framed else page
        agree(task)
        assert page.frames[-1].evaluate("document.cookie = 'a=1'; document.cookie") == ""
        answer(task)
        task.get_by_role("button", name="Submit to").click()
        expect(task.get_by_text("Your HIT was submitted")).to_be_visible()
        recruit.sync(study)
        assert mturk.tables["Assignment"][hit["assignmentId"]]["AssignmentStatus"] == "Approved"
