import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils.translation import gettext

from studies import recruiting
from studies.errors import Refusal
from studies.languages import catalogues
from studies.lifecycle import launch
from studies.models import Study
from studies.participation import texts
from tests.factories import draft_study, launched_study, ready_study
from tests.page.driving import PAID, small_study

pytestmark = pytest.mark.django_db


def start_of(page):
    return json.loads(re.search(r'<script id="start"[^>]*>(.*?)</script>', page.text)[1])


def test_notices_refusals_and_the_hand_off_are_in_the_language_and_nothing_else_is(http):
    study = small_study(language="es", route=PAID)
    link = recruiting.task_url(study)
    visit = start_of(http.get(link))["visit"]

    def post(action, **body):
        return http.post(f"http://localhost/t/{action}", json={"visit": visit["token"], **body}).json()

    assert post("consent")["error"] == "Debe tener 18 años o más para participar."
    sitting = post("consent", adult=True)["sitting"]
    post("answers", token=sitting["token"], answers=[{"position": at, "choice": "unseen", "ms": 0} for at in range(3)])
    assert post("finish", token=sitting["token"])["blocks"][0]["handOff"]["note"].startswith("Para cobrar")
    launch.pause(study)
    assert start_of(http.get(link))["visit"]["notice"].startswith("Este estudio está en pausa")
    assert gettext("Start") == "Start"


def test_an_upgrade_rewords_nothing_in_a_launched_study(http, monkeypatch):
    study = launched_study(language="fr", wording='msgid "Next"\nmsgstr "Suite"')
    consent = study.consent_texts.get()
    reworded = {english: f"NOUVEAU {own}" for english, own in catalogues.shipped("fr").items()}
    monkeypatch.setattr(catalogues, "shipped", lambda language: reworded)
    page = http.get(recruiting.task_url(study)).text
    assert "NOUVEAU" not in page and ">Suite<" in page and ">Commencer<" in page
    assert texts.consent_of(Study.objects.get(), recruiting.current(study)).version == consent.version
    assert draft_study(study.dataset, language="fr").asked_question.startswith("NOUVEAU")


def test_a_study_launched_under_the_earlier_rules_keeps_its_consent_page():
    study = ready_study(consent="Our text.", earlier_rules=True, motion_check=False, credit="a pen", approval="REC 1")
    recruiting.configure(study, PAID)
    assert texts.consent_of(study, recruiting.current(study)).text == (
        "Our text.\n\nIt takes about 5 minutes. You receive 1.50 EUR and a pen if you finish.\n\nEthics approval: REC 1"
    )
    study.earlier_rules, study.motion_check = False, True
    disclosed = texts.consent_of(study, recruiting.current(study)).text
    assert "says that it is automated" in disclosed and "moving dots" in disclosed


def test_a_new_language_must_be_whole_before_launch():
    study = ready_study(language="pt-BR", wording='msgid "Start"\nmsgstr "Começar"')
    with pytest.raises(Refusal, match="Entries still empty"):
        launch.launch(study)
    assert not Study.objects.get().launched


def test_the_admin_gives_the_file_and_takes_it_back_edited(admin_client, admin_user):
    study = draft_study(language="de")
    study.dataset.team.memberships.create(user=admin_user, role=3)
    address = reverse("admin:wording", args=[study.pk])
    given = admin_client.get(address).getvalue()

    def upload(content):
        return admin_client.post(address, {"wording": SimpleUploadedFile("wording.po", content)}, follow=True).text

    assert "straight quote marks" in upload(given.replace(b'"Beginnen"', b"Los"))
    assert Study.objects.get().wording == ""
    assert "The wording is saved" in upload(given.replace(b'"Beginnen"', b'"Los"'))
    assert Study.objects.get().messages["Start"] == "Los"
