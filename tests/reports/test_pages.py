import pytest

from studies.lifecycle.creating import copy_study
from studies.lifecycle.prepare import prepare
from studies.models import Answer, Role
from studies.participation.seats import open_count
from tests.admin.conftest import member, sent, url
from tests.factories import complete, draft_study, launched_study, make_dataset
from tests.reports.test_study import visit

pytestmark = pytest.mark.django_db


def test_the_gallery_shows_its_team_the_pair_that_everyone_got_wrong(http, client):
    study = launched_study(answers_per_pair=2)
    while open_count(study):
        complete(visit(http, study))
    pair = study.pairs.filter(kind="scored").first()
    for answer in Answer.objects.filter(trial__pair=pair):
        Answer.objects.filter(pk=answer.pk).update(choice="left" if answer.choice == "right" else "right")
    assert client.get(url("gallery", study)).status_code == 302
    client = member(study.dataset.team, Role.VIEWER)
    assert url("gallery", study) in client.get(url("report", study)).text
    page = client.get(url("gallery", study)).text
    assert ("Everyone got 1 of 24 pairs wrong" in page, page.count("<img"), pair.photo_a.item in page) == (
        True,
        2,
        True,
    )


def test_uploaded_pairs_become_the_design_of_a_study_and_its_rehearsal():
    study = draft_study(make_dataset(pictures=None))
    ranked = list(study.dataset.photos.order_by("value").values_list("item", flat=True))
    own = {frozenset((ranked[n], ranked[n + 30])) for n in range(40, 50)}
    study.bins = "0,50"
    study.save()
    client = member(study.dataset.team, Role.EDITOR)
    text = "item_a,item_b\n" + "".join(",".join(pair) + "\n" for pair in own)
    client.post(url("own_pairs", study), {"pairs": sent("mine.csv", text.encode())})
    study.refresh_from_db()
    prepare(rehearsal := copy_study(study, simulated=True))
    assert (
        set(map(frozenset, rehearsal.pairs.filter(kind="scored").values_list("photo_a__item", "photo_b__item"))) == own
    )
    assert url("report", rehearsal) in client.get(url("report", study)).text
