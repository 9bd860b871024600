import re

import pytest

from studies import recruiting
from studies.lifecycle.own_pairs import keep_list
from studies.models import Answer, Participant, Sitting
from studies.reports.ethics import ethics_pack
from tests.factories import draft_study, launched_study, make_dataset

pytestmark = pytest.mark.django_db


def test_the_pack_has_every_screen_in_the_participants_language(http):
    study = launched_study(about_you="Your job", language="de")
    page, pack = http.get(recruiting.task_url(study)).text, ethics_pack(study)
    headings = re.findall("<h[12].*?</h[12]>", page)
    assert len(headings) > 15 and [heading for heading in headings if heading not in pack] == []
    assert "Ein Foto wurde nicht geladen" in pack and "Wählen Sie den Stern" in pack
    assert "translated by a language model" in pack and "name no support service" in pack
    assert "No fingerprint is taken" in pack and "not been tried on people" in pack


def test_the_pack_knows_every_stored_field():
    """A new field here needs a line in section 3 of the pack, and perhaps in the consent."""
    assert {field.name for model in (Participant, Sitting, Answer) for field in model._meta.fields} == {
        "id", "study", "worker_id", "described", "participant", "seat", "state", "flags", "excluded_by", "secret",
        "pay_code", "recruitment", "place_id", "arrival", "address_hash", "consent_version", "consented_at",
        "active_at", "finished_at", "device", "about_you", "signs", "motion", "motion_tries", "shown", "sitting",
        "trial", "choice", "response_ms", "away_ms", "shown_px", "input", "exposed_ms", "served_ms", "received_ms",
        "doubt",
    }  # fmt: skip


def test_the_pack_describes_and_counts_every_condition():
    plain = draft_study(motion_check=False)
    conditions = [{"name": "<i>upright"}, {"name": "glance", "inverted": True, "exposure_ms": 150}]
    one, two = ethics_pack(plain), ethics_pack(draft_study(plain.dataset, conditions=conditions, mask=True))
    assert "6 completed sets" in one and "12 completed sets" in two
    assert "upside down, for at most 150 ms" in two and "one of 2 conditions" in two and "<i>" not in two
    for words in ("fixation cross", "grey noise", "Before each briefly shown pair", "motion check"):
        assert words in two and words not in one


def test_the_pack_names_any_outside_model_and_the_default_models_terms():
    study = draft_study()
    pack = ethics_pack(study)
    assert "sends no picture to a model provider" in pack and "CLIP" in pack
    study.contestants.create(name="outside", recipe="api:lab")
    pack = ethics_pack(study)
    assert "sends no picture to a model provider" not in pack and "go to an outside model" in pack


def test_the_pack_counts_a_researchers_own_pairs_and_claims_no_balance_for_them(tmp_path):
    dataset, own = make_dataset(pictures=None), tmp_path / "own.csv"
    own.write_text("item_a,item_b\nimg_0.jpg,img_2.jpg\nimg_4.jpg,img_6.jpg\n")
    pack = ethics_pack(draft_study(dataset, file=keep_list(dataset, own)))
    assert "2 pairs, which the researchers chose." in pack and "3 completed sets" in pack and "balanced" not in pack
