"""Answering pairs: presses, dropped connections, brief exposure and the checks."""

import time

import pytest
from playwright.sync_api import expect

from studies import recruiting
from studies.lifecycle import launch, recruit
from studies.models import Answer, Sitting
from studies.participation import motion
from studies.rehearsal.mturk import LocalMTurk
from tests.conftest import chromium
from tests.factories import ready_study
from tests.page.driving import (
    PLAIN,
    agree,
    answer,
    await_answers,
    await_pair,
    choices,
    eventually,
    follow_dots,
    on_screen,
    right_sides,
    small_study,
)

# Notes each change to the stage in the frame that draws it.
WATCH_STAGE = """() => {
    window.seen = [];
    const look = () => {
        const what = pair.classList.contains("fixating") ? "cross" : pair.querySelector(".frame > *")?.localName ?? "";
        if (what != seen.at(-1)?.what) seen.push({what, at: document.timeline.currentTime});
    };
    new MutationObserver(look).observe(pair, {subtree: true, childList: true, attributes: true});
}"""
PHOTOS_SHOWN = """() => [...pair.querySelectorAll("img")].map((image) => {
    const canvas = document.createElement("canvas");
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL();
})"""


def begun(open_page, **fields):
    page = open_page(recruiting.task_url(small_study(**fields)))
    agree(page)
    return page


@pytest.mark.field_failure
def test_the_keyboard_alone_is_enough_and_automation_is_the_only_flag(open_page):
    page = open_page(recruiting.task_url(small_study()))
    on_screen(page, "consent")
    for key in ("Tab", "Space", "Tab", "Enter"):
        page.keyboard.press(key)
    on_screen(page, "instructions")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    answer(page)
    on_screen(page, "finished")
    sitting = Sitting.objects.get()
    assert (sitting.flags, sorted(sitting.signs)) == (["automated"], ["headless", "webdriver"])
    assert list(Answer.objects.order_by("pk").values_list("choice", "input")) == [(s, "key") for s in right_sides()]


@pytest.mark.field_failure
def test_a_second_press_answers_no_pair(open_page):
    page = begun(open_page, block_size=6)
    # The presses carry their own times, so that a slow machine cannot spread them out.
    device = page.context.new_cdp_session(page)
    box = page.locator("#left").bounding_box()
    place = {"x": box["x"] + 20, "y": box["y"] + 20, "button": "left"}

    def at_times(gaps_ms, press):
        first = time.time()
        for number, gap in enumerate(gaps_ms, 1):
            time.sleep(max(0, first + gap / 1000 - time.time()))
            press(first + gap / 1000, number)

    def key(when, number):
        for kind in ("keyDown", "keyUp"):
            device.send("Input.dispatchKeyEvent", {"type": kind, "key": "ArrowRight", "timestamp": when})

    def click(when, count):
        for kind in ("mousePressed", "mouseReleased"):
            device.send("Input.dispatchMouseEvent", {"type": kind, "timestamp": when, "clickCount": count, **place})

    def space_after_a_click():
        at_times([0], click)
        await_pair(page, 6)
        page.keyboard.press("Space")

    slips = [
        lambda: at_times([0, 70], key),
        lambda: at_times(range(0, 600, 60), key),  # A held key that repeats as separate presses.
        lambda: at_times([0, 300], click),
        lambda: at_times([0, 450], lambda when, number: click(when, 1)),
        space_after_a_click,
    ]
    for number, slip in enumerate(slips, 1):
        await_pair(page, number)
        slip()
        page.wait_for_timeout(260)
        expect(page.locator("#count")).to_have_text(f"Pair {number + 1} of 6")
    page.evaluate("document.getElementById('right').click()")
    on_screen(page, "finished")
    given = list(Answer.objects.order_by("trial__position"))
    assert [each.input for each in given] == ["key", "key", "mouse", "mouse", "mouse", "script"]
    assert min(each.response_ms for each in given) >= 250


def test_a_reload_resumes_with_the_same_photos_and_a_second_window_is_told(open_page):
    page = begun(open_page)
    answer(page, [0])
    await_answers(page, 1)
    await_pair(page, 2)
    before = page.evaluate(PHOTOS_SHOWN)
    page.reload()
    other = open_page(page.url, beside=page)
    other.click("#same-person")
    for each in (page, other):
        await_pair(each, 2)
        assert each.evaluate(PHOTOS_SHOWN) == before
    answer(other, [1])
    await_answers(page, 2)
    page.click("#skip")
    expect(page.locator("#news")).to_contain_text("another window")
    answer(page, [2])
    on_screen(page, "finished")
    assert (Sitting.objects.get().state, choices()) == ("won", right_sides())


def test_answers_given_offline_survive_a_reload_and_are_stored_once(open_page):
    page = begun(open_page)
    # The first reply is lost after the server has stored it; then nothing gets through.
    page.route("**/t/answers", lambda route: route.abort())
    page.route("**/t/answers", lambda route: (route.fetch(), route.abort()), times=1)
    answer(page, range(2))
    expect(page.locator("#connection")).to_contain_text("connection has dropped")
    await_answers(page, 1)
    page.reload()
    answer(page, [2])
    on_screen(page, "saving")
    page.unroute("**/t/answers")
    on_screen(page, "finished")
    assert (Sitting.objects.get().state, choices(), page.inner_text("#news")) == ("won", right_sides(), "")


def test_the_next_pair_needs_no_network(open_page):
    page = begun(open_page)
    page.wait_for_function(
        "() => performance.getEntriesByType('resource').filter(e => e.name.endsWith('/photos')).length == 2"
    )
    page.context.set_offline(True)
    answer(page)
    page.context.set_offline(False)
    on_screen(page, "finished")
    assert choices() == right_sides()


@pytest.mark.field_failure
def test_a_failed_photo_blocks_answering_and_is_not_held_against_anyone(open_page):
    page = open_page(recruiting.task_url(small_study()))
    page.route("**/t/photos", lambda route: route.abort())
    agree(page)
    expect(page.locator("#feedback")).to_contain_text("did not load")
    page.keyboard.press("ArrowLeft")
    page.locator("#left").click(force=True)
    assert page.locator(".pair img").count() == 0 and not Answer.objects.exists()
    page.wait_for_timeout(260)
    page.get_by_role("button", name="Go on without this pair").click()
    expect(page.locator("#count")).to_contain_text("Pair 2 of")
    expect(page.locator("#feedback")).to_contain_text("did not load")
    page.wait_for_timeout(600)
    page.unroute_all()
    retried_at = time.monotonic()
    page.get_by_role("button", name="Try again").click()
    answer(page, [1])
    since_retry_ms = (time.monotonic() - retried_at) * 1000
    answer(page, [2])
    on_screen(page, "finished")
    given = list(Answer.objects.order_by("trial__position"))
    assert given[0].choice == "unseen" and given[1].response_ms <= since_retry_ms
    assert (Sitting.objects.get().state, Sitting.objects.get().flags) == ("won", ["automated"])


def test_a_brief_pair_has_a_cross_and_a_mask_and_is_never_shown_twice(open_page):
    page = open_page(recruiting.task_url(small_study(conditions=[{"name": "glance", "exposure_ms": 100}], mask=True)))
    page.evaluate(WATCH_STAGE)
    agree(page)
    page.wait_for_function("() => seen.at(-2)?.what == 'canvas'")
    cross, photos, mask, blank = page.evaluate("seen.slice(-4)")
    assert [each["what"] for each in (cross, photos, mask, blank)] == ["cross", "img", "canvas", ""]
    page.evaluate("document.hasFocus = () => false; dispatchEvent(new Event('blur'))")
    page.wait_for_timeout(100)
    page.evaluate("delete document.hasFocus; dispatchEvent(new Event('focus'))")
    page.get_by_role("button", name="Skip this pair").click()
    await_answers(page, 1)
    skipped = Answer.objects.get()
    assert skipped.choice == "skip" and skipped.away_ms >= 99
    assert 60 <= skipped.exposed_ms == pytest.approx(mask["at"] - photos["at"], abs=1)

    eventually(page, lambda: Sitting.objects.get().shown == 1)
    page.evaluate("localStorage.clear()")  # As in another browser: the server alone knows.
    page.reload()
    expect(page.locator("#news")).to_contain_text("can’t be shown twice")
    on_screen(page, "instructions")
    page.click("#begin")
    answer(page, [2])
    on_screen(page, "finished")
    assert choices() == ["skip", "unseen", right_sides()[2]]


def test_the_motion_check_starts_only_when_asked_and_gives_a_second_try(open_page):
    page = begun(open_page, motion_check=True, catch_trials=1)
    questions = set()
    for position in range(4):
        await_pair(page, position + 1)
        questions.add(page.inner_text("#question"))
        answer(page, [position])
    assert questions == {"Which person is more overweight?", "Choose the star."}
    on_screen(page, "motion")
    page.evaluate("() => { window.dotsDrawn = 0; disc.getContext('2d').fill = () => dotsDrawn++ }")
    page.wait_for_timeout(100)
    assert page.evaluate("dotsDrawn") == 0 and page.is_hidden("#second-try")
    follow_dots(page, tries_left=2, off_by=4)
    expect(page.locator("#second-try")).to_be_visible()
    follow_dots(page, tries_left=1)
    on_screen(page, "finished")
    sitting = Sitting.objects.get()
    assert page.evaluate("dotsDrawn") >= 10 * motion.DOTS
    assert (sitting.state, sitting.motion, sitting.motion_tries) == ("won", "passed", 2)


@pytest.mark.field_failure
@pytest.mark.parametrize("framed", [True, False])
def test_a_hit_works_with_cookies_blocked(browser, tmp_path, framed):
    study = ready_study(simulated=True, **PLAIN)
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
