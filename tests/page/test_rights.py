"""What the consent page promises, kept in the page."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from studies import recruiting
from studies.lifecycle import launch
from studies.models import Answer, Participant, Sitting, Study
from tests.page.driving import (
    PAID,
    agree,
    answer,
    await_answers,
    await_pair,
    consent,
    eventually,
    on_screen,
    small_study,
    withdraw,
)


def part_way(open_page, study):
    page = open_page(recruiting.task_url(study))
    agree(page)
    answer(page, [0])
    await_answers(page, 1)
    return page


def declines(study):
    return Study.objects.get(pk=study.pk).declined


def test_two_paid_blocks_keep_both_codes_and_are_withdrawn_together(open_page):
    study = small_study(blocks_per_person=2, route=PAID, contact="lab@example.org", about_you="Your job")
    page = open_page(recruiting.task_url(study))
    agree(page)
    answer(page)
    on_screen(page, "about")
    page.reload()
    page.get_by_label("Your job").fill("baker")
    page.click("#about-form button")
    page.click("#another")
    page.click("#decline")
    on_screen(page, "finished")
    assert declines(study) == 0 and Sitting.objects.get().about_you == {"Your job": "baker"}

    page.click("#another")
    agree(page)
    first_code = Sitting.objects.earliest("pk").pay_code
    page.click("#show-codes")
    expect(page.locator("#codes")).to_contain_text(first_code)
    page.keyboard.press("Escape")
    answer(page)
    on_screen(page, "finished")
    codes = list(Sitting.objects.order_by("pk").values_list("pay_code", flat=True))
    assert page.inner_text("#hand-off .completion").split() == codes
    expect(page.locator("#hand-off .claim")).to_contain_text("lab@example.org")
    assert page.is_hidden("#another") and (Answer.objects.count(), Participant.objects.count()) == (6, 1)

    withdraw(page)
    on_screen(page, "withdrawn")
    expect(page.locator("#hand-off .completion .code")).to_have_text(codes)
    assert not Answer.objects.exists() and set(Sitting.objects.values_list("state", flat=True)) == {"withdrawn"}


def test_an_unfinished_participant_can_withdraw_long_after_closing(open_page):
    study = small_study()
    page = part_way(open_page, study)
    launch.close(study)
    Study.objects.update(closed_at=timezone.now() - timedelta(days=30))
    page.reload()
    expect(page.locator("#notice-text")).to_contain_text("has finished")
    withdraw(page)
    on_screen(page, "withdrawn")
    assert not Answer.objects.exists()


def test_withdrawing_offline_stops_the_task_and_outlives_the_page(open_page):
    study = small_study()
    page = part_way(open_page, study)
    await_pair(page, 2)
    page.context.set_offline(True)
    withdraw(page)
    expect(page.locator("#withdrawing")).to_contain_text("not been deleted yet")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#connection")).to_contain_text("connection has dropped")
    later = open_page("about:blank", beside=page)
    page.close()
    assert Answer.objects.count() == 1
    later.context.set_offline(False)
    later.goto(recruiting.task_url(study))
    later.click("#same-person")
    on_screen(later, "withdrawn")
    assert not Answer.objects.exists()


@pytest.mark.field_failure
def test_an_open_link_knows_its_person_and_its_address_gives_nothing_away(open_page):
    study = small_study()
    link = recruiting.task_url(study)
    page = part_way(open_page, study)
    assert page.url == link
    code = page.locator(".own-code").first.text_content()

    stranger = open_page(page.url)
    on_screen(stranger, "consent")
    assert stranger.is_hidden("#withdraw")

    again = open_page(link, beside=page)
    on_screen(again, "who")
    assert again.is_hidden("#withdraw") and code not in again.content()
    again.click("#same-person")
    await_pair(again, 2)

    stranger.click("#return-code summary")
    for typed in ("nonsense", "0000-0000-0000-0000"):
        stranger.fill("#typed-code", typed)
        with stranger.expect_response("**/t/visit"):
            stranger.press("#typed-code", "Enter")
        expect(stranger.locator("#code-fault")).to_contain_text("Nobody")
    stranger.fill("#typed-code", code.lower().replace("-", " "))
    stranger.press("#typed-code", "Enter")
    await_pair(stranger, 2)
    assert Participant.objects.count() == 1


def test_a_shared_computer_serves_one_person_after_another(open_page):
    study = small_study()
    page = part_way(open_page, study)
    page.goto(recruiting.task_url(study))
    page.click("#new-person")
    agree(page)
    answer(page)
    page.click("#hand-off .forget")
    on_screen(page, "consent")
    page.goto(recruiting.task_url(study))
    on_screen(page, "consent")
    assert [each.answers.count() for each in Sitting.objects.order_by("pk")] == [1, 3]
    assert Participant.objects.count() == 2


def test_an_address_that_an_open_link_once_gave_out_asks_who_is_there(open_page):
    study = small_study()
    part_way(open_page, study)
    Participant.objects.update(worker_id="open:" + "a1" * 16)
    page = open_page(f"{recruiting.task_url(study)}{'a1' * 16}/")
    page.click("#same-person")
    await_pair(page, 2)
    assert page.url == recruiting.task_url(study)


def test_declining_after_start_on_a_slow_line_frees_the_seat_and_counts_once(open_page):
    study = small_study()
    page = open_page(recruiting.task_url(study))
    held = []
    page.route("**/t/consent", lambda route: held.append((route, route.fetch())))
    page.route("**/t/decline", lambda route: held.append((route, None)), times=1)
    consent(page)
    eventually(page, lambda: len(held) == 1)
    page.click("#decline")
    eventually(page, lambda: len(held) == 2)
    (consenting, reply), (declining, _) = held
    consenting.fulfill(response=reply)
    assert Sitting.objects.exists() and page.is_visible("#declined") and page.is_hidden("#nothing-stored")
    declining.continue_()
    for _ in range(2):
        expect(page.locator("#nothing-stored")).to_be_visible()
        page.goto(recruiting.task_url(study))
        page.click("#decline")
    expect(page.locator("#nothing-stored")).to_be_visible()
    assert not Sitting.objects.exists() and not Participant.objects.exists() and declines(study) == 1


def test_a_full_study_says_so_before_consent_and_a_cut_off_link_is_explained(open_page):
    study = small_study(block_size=6, answers_per_pair=1)
    link = recruiting.task_url(study)
    study.seats.update(free_at=timezone.now() + timedelta(minutes=5))
    page = open_page(link)
    expect(page.locator("#notice-text")).to_contain_text("Every place is taken")
    assert page.is_hidden("#consent")
    french = open_page(link[:-5], locale="fr-CA")
    expect(french.locator("#notice-text")).to_contain_text("Vérifiez que le lien est complet")


def test_a_prolific_participant_is_told_to_return_the_submission(open_page, settings):
    local, settings.PAIRLAB_PUBLIC_URL = settings.PAIRLAB_LOCAL_URL, "https://study.example.org"
    study = small_study(route=PAID | {"route": "prolific-link", "currency": "GBP", "completion_code": "C0DE"})
    link = f"{local}/s/{study.key}/"
    page = open_page(f"{link}?PROLIFIC_PID={'5f' * 12}")
    page.click("#decline")
    expect(page.locator("#declined")).to_contain_text("return your submission")
    launch.pause(study)
    for address in (page.url, link):
        page.goto(address)
        expect(page.locator("#notice")).to_contain_text("return your submission")


def test_the_way_out_of_an_invitation_has_a_whole_label(open_page):
    study = small_study(route={"route": "invitations", "redirect_url": "https://example.org/next"})
    invitation = study.recruitments.get().invitations.create(token="abc123")
    page = open_page(f"{recruiting.task_url(study)}?invitation={invitation.token}")
    agree(page)
    answer(page)
    expect(page.get_by_role("link", name="Continue")).to_have_attribute("href", "https://example.org/next")
