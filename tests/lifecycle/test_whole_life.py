"""One study through ethics review, a pilot, preregistration, every amendment and both erasures."""

import hashlib
from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import pytest
from django.core.files.storage import default_storage
from django.db.models import F, Sum

from studies import recruiting
from studies.config import study_file
from studies.erasure import erase
from studies.jobs import queue
from studies.lifecycle import amend, amend_photos, creating, launch, pay, pilot, relabelling, runs
from studies.lifecycle.consequences import Unconfirmed
from studies.lifecycle.prepare import prepare
from studies.lifecycle.register import register
from studies.lifecycle.run_folders import writing_report
from studies.models import Answer, Erasure, Feature, FittedModel, Job, Pair, Payment, Prediction, picture_name
from studies.participation.progress import by_cell
from studies.rehearsal.faces import draw_dataset
from studies.rehearsal.participants import Refused
from studies.reports.ethics import ethics_pack
from studies.reports.study import write_report
from studies.scoring import contestants, worker
from studies.scoring import control as scoring
from tests.admin.conftest import work
from tests.factories import complete
from tests.inference.conftest import write_onnx
from tests.lifecycle.conftest import agreed, busiest_photo, cells, fill, traces
from tests.participation.checks import assert_exactly_filled

STUDY = """\
name = "Whole life"
[dataset]
table = "labels.csv"
basis = "Drawn for a test"
[pairs]
bins = "0.5,5,15"
per_cell = 4
[task]
block_size = 12
answers_per_pair = 2
contact = "lab@example.org"
[recruiting]
id_parameter = "id"
reward = 0.50
[[models]]
recipe = "onnx"
weights = "net.onnx"
[[models]]
predictions = "brought.csv"
"""


@pytest.fixture
def source(tmp_path):
    """The researcher's own folder. Each person also has a row with no value, which the import leaves out."""
    folder = tmp_path / "source"
    folder.mkdir()
    table = pd.read_csv(draw_dataset(folder, 60), dtype=str).drop(columns=["split", "is_training"], errors="ignore")
    table["person"] = "sitter-" + table["person"] + "-x"
    table.assign(item=table["file"], prediction=table["bmi"])[["item", "prediction"]].to_csv(
        folder / "brought.csv", index=False
    )
    spare = table.drop_duplicates("person").assign(file=lambda rows: "spare-" + rows["person"] + ".jpg", bmi="")
    pd.concat([table, spare]).to_csv(folder / "labels.csv", index=False)
    write_onnx(folder / "net.onnx")
    (folder / "study.toml").write_text(STUDY)
    return folder


def test_a_study_from_review_to_erasure(transactional_db, source, visit, tmp_path, settings):
    out = tmp_path / "out"
    out.mkdir()

    def from_file(text=None):
        if text:
            (source / "study.toml").write_text(text)
        return runs.study_for(study_file.load(source / "study.toml"), source, out, simulated=False, progress=None)

    def report():
        with writing_report(study, out) as staging:
            write_report(study, staging)
            contestants.write_fitted(study, staging)
        return (out / "report.html").read_text()

    # Ethics review, from the draft.
    study = from_file()
    erase.request(study, None, date(2099, 3, 1))
    pack = ethics_pack(study)
    assert "There are 24 pairs" in pack and "4 completed sets" in pack and "Until 1 March 2099" in pack
    assert "0.50 USD a set, which is 10.00 USD an hour" in pack and "[Enter it in the study once granted" in pack

    # A paid pilot, which freezes nothing.
    trial = runs.pilot_for(study, 1)
    prepare(trial)
    assert launch.quote(trial).total == Decimal("1.00")
    launch.launch(trial, launch.quote(trial).token)
    fill(trial, visit, "piloted")
    trial.sittings.update(consented_at=F("finished_at") - timedelta(minutes=2.5))
    proposal = pilot.propose(trial)
    assert (proposal.minutes, proposal.reward, proposal.too_fast_ms) == (4, Decimal("0.80"), 750)
    approved = STUDY.replace("0.50", "0.80") + '[quality]\ntoo_fast_ms = 750\n[ethics]\napproval = "REC 27/014"\n'
    study = from_file(approved)
    assert (study.state, list(study.pilots.all()), study.ids_kept_until) == ("draft", [trial], date(2099, 3, 1))

    # Preregistration and launch.
    prepare(study)
    worker.work()
    registration, planned = register(study), cells(study)
    assert hashlib.sha256(registration.text.encode()).hexdigest() == registration.sha256
    launch.launch(study, launch.quote(study).token)
    with pytest.raises(Refused, match="related study"):
        visit(study, "piloted-0")
    complete(visit(study, "leaver-4711"))
    under_way = visit(study, "slow").consent()
    complete(under_way, stop_after=5)
    assert "has so far kept to its preregistration" in report()

    # Amendments.
    amend.correct_texts(study, contact="desk@example.org", reason="The old address bounced.")
    first, second = study.consent_texts.all()
    assert "lab@example.org" in first.text and "desk@example.org" in second.text
    assert all(fact in first.text for fact in ("0.80 USD", "REC 27/014", "1 March 2099"))
    blurred, given = busiest_photo(study), Answer.objects.count()
    retiring = {"photo": blurred.item, "reason": f"{blurred.item} is blurred."}
    with pytest.raises(Unconfirmed):
        amend_photos.retire_photo(study, **retiring)
    assert agreed(amend_photos.retire_photo, study, **retiring).cost == Decimal("1.60")
    mislabelled = busiest_photo(study)
    assert agreed(
        relabelling.correct_label, study, photo=mislabelled.item, value="99", reason="A typo."
    ).cost == Decimal("1.60")
    assert agreed(amend.add_answers, study, answers=3, reason="A reviewer asked.").cost == Decimal("2.40")
    amend.raise_budget(recruiting.current(study), budget=Decimal(50), reason="More replacements.")
    launch.pause(study)
    new_route = {"id_parameter": "id", "reward": "0.90"}
    amend.change_route(study, lambda: recruiting.configure(study, new_route), "Recruiting was slow.")
    launch.launch(study, launch.quote(study).token)
    assert Answer.objects.count() == given and from_file() == study
    complete(under_way)

    # A participant's erasure waits for their pay, and no longer.
    leaving = erase.request(study, "leaver-4711")
    erase.run_due()
    leaving.refresh_from_db()
    assert "is settled" in leaving.waiting and not Answer.objects.filter(sitting__participant__worker_id="leaver-4711")
    old_route = study.recruitments.first()
    pay.mark_list_paid(old_route, *pay.make_lists(old_route))
    fill(study, visit)
    assert_exactly_filled(study)
    assert cells(study) == planned and {cell[3:] for cell in by_cell(study)} == {(12, 12)}
    assert Payment.objects.get(worker_id="slow").amount == Decimal("0.80")
    assert set(study.sittings.values_list("consent_version", flat=True)) <= {
        c.version for c in study.consent_texts.all()
    }

    # A pictured person's erasure, with reports stored and a rehearsal beside the study.
    rehearsal = creating.copy_study(study, simulated=True)
    prepare(rehearsal)
    worker.work()
    queue.start(Job.Kind.REPORT, study)
    work()
    report()
    (out / "notes.csv").write_text("The researcher's own")
    person = (
        mislabelled.person if study.pairs.filter(kind="scored", photo_a=mislabelled) else busiest_photo(study).person
    )
    theirs = list(study.dataset.photos.filter(person=person))
    needles = [person, "leaver-4711", *(name for photo in theirs for name in (photo.item, photo.digest))]
    needles += [default_storage.open(picture_name(photo.dataset_id, photo.digest)).read() for photo in theirs]
    needles += [bytes(each.vector)[:64] for each in Feature.objects.filter(digest__in=[p.digest for p in theirs])]
    folders = settings.PAIRLAB_HOME, settings.MEDIA_ROOT, out
    assert len({needle for _, needle in traces(needles, *folders)}) == len(needles) == 10
    others = set(Prediction.objects.filter(contestant__study=study).exclude(photo__in=theirs).values_list())
    scored = study.pairs.filter(kind=Pair.Kind.SCORED)
    lost = scored.count() - scored.exclude(photo_a__in=theirs).exclude(photo_b__in=theirs).count()
    ledger = Payment.objects.aggregate(Sum("amount"))

    erase.request(study.dataset, theirs[0].item)
    erase.run_due()
    assert [each.waiting for each in Erasure.objects.filter(everyone=False, done_at=None)] == []
    assert not traces(needles, *folders)
    assert [path.name for path in out.rglob("[!.]*.*")] == ["notes.csv"] and not FittedModel.objects.exists()
    assert Payment.objects.aggregate(Sum("amount")) == ledger

    # The comparison survives, and `pairlab run` resumes without scoring anything again.
    assert from_file() == study
    scoring.start(study)
    assert set(Prediction.objects.filter(contestant__study=study).values_list()) == others
    assert_exactly_filled(study)
    page = report()
    accuracy = pd.read_csv(out / "accuracy_by_bin.csv").query("contestant == 'humans'")
    in_cells = accuracy.query("category != 'all'").dropna(subset="bin_low")
    assert {(row.category, row.bin_low): row.pairs for row in in_cells.itertuples()} == cells(study)
    assert lost > 0 and (in_cells["pairs"].sum(), in_cells["answers"].sum()) == (24 - lost, 3 * (24 - lost))
    assert page.count("Reason: ") == study.amendments.count() == 8 and blurred.item not in page
    assert "changed after 2 erasures" in page and "departed from its preregistration" in page
    assert "rehearsals here: 2." in page and not traces(needles, *folders)
