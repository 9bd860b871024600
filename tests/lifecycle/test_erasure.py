import shutil
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.utils import timezone

from studies import recruiting
from studies.erasure import compaction, erase, pictured
from studies.errors import Refusal
from studies.lifecycle import launch, pilot
from studies.lifecycle.prepare import prepare
from studies.models import Answer, Dataset, Erasure, FittedModel, ModelFile, Payment, Photo, Team, Trial, picture_name
from studies.reports.ethics import ethics_pack
from studies.reports.study import write_report
from studies.scoring import contestants
from studies.tasks import run_sweep
from tests.admin.conftest import url
from tests.factories import complete, draft_study, launched_study, make_dataset
from tests.lifecycle.conftest import an_id, busiest_photo, fill, traces
from tests.participation.checks import assert_exactly_filled
from tests.scoring.conftest import score
from tests.services import S3

pytestmark = pytest.mark.django_db(transaction=True)


def erased(subject, who, on=None):
    erasure = erase.request(subject, who, on)
    erase.run_due()
    erasure.refresh_from_db()
    return erasure


def test_a_participant_is_paid_once_and_then_forgotten_on_any_route(world):
    study = world.launch(seats=3)
    task = world.work(world.arrive(an_id(world.route, 7654321)))
    world.work()
    world.sync()
    who = task.hand_off["code"] if world.route == "link" else task.worker
    assert traces([who])
    paid = world.times_paid(task)
    assert erased(study, who).done_at and paid == 1
    world.work()
    world.sync()
    assert not traces([who, *([task.visit["code"].replace("-", "").lower()] if world.route == "link" else [])])
    assert study.sittings.filter(state="won").count() == 2 and not Answer.objects.filter(sitting=task.sitting["id"])
    assert (world.payment(task).state, world.payment(task).amount) == ("confirmed", world.reward)
    assert Payment.objects.count() == 3


def test_the_retention_date_takes_ids_and_free_text_and_leaves_answers(visit):
    study = launched_study(route={"id_parameter": "id"}, about_you="Your job\nYour hand | left | right")
    task = visit(study, "early-bird")
    complete(task)
    task.post("about", replies={"Your job": "lighthouse keeper", "Your hand": "left"})
    later = erased(study, None, timezone.now().date() + timedelta(days=1))
    assert not later.begun_at and study.consent_texts.count() == 2
    due = erased(study, None, timezone.now().date())
    assert "has to close first" in due.waiting and Erasure.objects.count() == 1
    fill(study, visit)
    run_sweep()
    assert not traces(["early-bird", "filler-", "lighthouse"])
    assert study.sittings.order_by("pk").first().about_you == {"Your hand": "left"}
    assert_exactly_filled(study)


def test_only_the_same_file_goes_from_other_datasets_and_only_in_the_team():
    dataset, twin, upload = make_dataset(6), make_dataset(6), make_dataset(6, saved=False)
    foreign = make_dataset(6, team=Team.objects.create(name="Elsewhere"))
    twin.photos.filter(item="img_1.jpg").update(digest="0" * 64)
    default_storage.save(f"uploads/{upload.pk}/upload.zip", ContentFile(b"originals"))
    assert erased(dataset, "Person-0").done_at
    assert list(twin.photos.filter(person="person-0").values_list("item", flat=True)) == ["img_1.jpg"]
    assert (dataset.photos.count(), foreign.photos.count()) == (10, 12)
    assert not Dataset.objects.filter(pk=upload.pk) and not default_storage.exists(f"uploads/{upload.pk}/upload.zip")
    assert all(default_storage.exists(picture_name(foreign.pk, photo.digest)) for photo in foreign.photos.all())
    with pytest.raises(Refusal, match="names nobody"):
        erase.request(dataset, "person-0")


def test_a_model_goes_only_if_it_was_fitted_on_them_wherever_it_was_brought(enter, tmp_path):
    study = draft_study(make_dataset(120, split=True))
    enter(study)
    prepare(study)
    score(study)
    launch.launch(study)
    (tmp_path / "head.npz").write_bytes(contestants.export_fitted(study.contestants.get()))
    elsewhere = draft_study(make_dataset(seed=1))
    contestants.add_contestant(elsewhere, {"fitted": "head.npz", "weights": "net.onnx"}, tmp_path)
    stored = ModelFile.objects.get(role="fitted").stored_name
    erased(study.dataset, "person-0")
    assert FittedModel.objects.exists() and default_storage.exists(stored)
    assert "2 models" in erased(study.dataset, "person-119").notes[0]
    assert not FittedModel.objects.exists() and not default_storage.exists(stored)
    assert study.contestants.get().predictions.count() == 118


def test_a_sitting_under_way_finishes_and_an_interrupted_erasure_resumes(visit, monkeypatch, tmp_path):
    study = launched_study(route={"id_parameter": "id", "reward": "1"}, catch_kind="faces", catch_trials=4)
    task = visit(study, "slow").consent()
    shown = Trial.objects.filter(seat__sittings=task.sitting["id"]).order_by("position")
    complete(task, stop_after=4)
    people = {trial.pair.photo_a.person for trial in (shown.first(), shown.last(), shown.exclude(catch_answer="")[0])}
    with monkeypatch.context() as broken:
        broken.setattr(pictured, "scrub", lambda *_: 1 / 0)
        assert all("tried again" in erased(study.dataset, person).waiting for person in people)
    run_sweep()
    assert not Photo.objects.filter(person__in=people) and not Erasure.objects.filter(done_at=None)
    for position, (left, right) in ((n, task.shown()[n]) for n in task.unanswered()):
        task.answer(position, "unseen" if left[0] is None else "left" if left[1] > right[1] else "right")
    task.finish()
    fill(study, visit)
    assert Payment.objects.get(worker_id="slow").sitting.state == "won"
    assert {
        pair.trials.filter(answers__sitting__state="won").count() for pair in study.pairs.filter(kind="scored")
    } == {3}
    write_report(study, tmp_path)


def test_the_photos_retention_date_leaves_pages_that_work(team, owner, visit, settings):
    study = launched_study(make_dataset(team=team))
    complete(visit(study))
    assert erased(study.dataset, None, timezone.now().date()).done_at
    assert not traces(["img_", "person-"], settings.MEDIA_ROOT) and not list(settings.MEDIA_ROOT.rglob("*.jpg"))
    for address in (
        url("datasets"),
        url("dataset", study.dataset),
        *(url(name, study) for name in ("study", "pairs", "ethics")),
    ):
        assert owner.get(address).status_code == 200


@pytest.mark.skipif(not shutil.which("rclone"), reason="needs rclone")
def test_erasure_reaches_a_bucket(settings, tmp_path):
    with S3(tmp_path / "s3") as s3:
        options = {"bucket_name": "photos", "endpoint_url": s3.environment["PAIRLAB_S3_ENDPOINT"]}
        options |= {"access_key": "key", "secret_key": "secret", "region_name": "us-east-1"}
        bucket = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}
        settings.STORAGES = settings.STORAGES | {"default": bucket}
        study = launched_study(make_dataset(40))
        photo = busiest_photo(study)
        for name in (picture_name(study.dataset_id, photo.digest, "face"), f"exports/{study.pk}/pairs.csv"):
            default_storage.save(name, ContentFile(photo.item.encode()))
        assert "S3 storage bucket" in ethics_pack(study)
        assert erased(study.dataset, photo.person).done_at
    assert not traces([photo.digest, photo.item], tmp_path / "s3")
    assert len(list((tmp_path / "s3").rglob("*.jpg"))) == 78


def test_a_pilots_ids_go_on_the_date_although_the_main_study_never_launched(visit):
    study = draft_study()
    recruiting.configure(study, {"id_parameter": "id"})
    prepare(trial := pilot.make_pilot(study, 1))
    launch.launch(trial)
    fill(trial, visit, "piloted")
    assert not erased(study, None, timezone.now().date()).begun_at
    assert not traces(["piloted-"]) and trial.sittings.filter(state="won").count() == 3


def test_deleted_rows_are_not_called_gone_while_a_reader_can_still_see_them(monkeypatch):
    monkeypatch.setattr(compaction, "WAIT_SECONDS", 0)
    dataset, reader = make_dataset(pictures=None), connection.copy()
    with closing(reader), reader.cursor() as cursor:
        cursor.execute("BEGIN" if reader.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("SELECT COUNT(*) FROM auth_user")
        dataset.photos.all().delete()
        if reader.vendor == "sqlite":
            connection.cursor().execute("PRAGMA busy_timeout = 10")
        with pytest.raises(Refusal, match="still"):
            compaction.compact()
    connection.close()
    monkeypatch.undo()
    compaction.compact()
    assert not traces(["img_"])
