"""Time the commands that recruit, pay, back up and restore, as processes, on a study and on one ten times its size.

    python benchmarks/operations.py [--sittings 10000]

The study is made up: a hand-made Prolific study whose every seat is won, with 37 answers a sitting. The photo files
are 30 kB of random bytes each, one for every two sittings. Times are seconds of processor time, which other work on
the machine hardly changes, and include starting Python.
"""

# ruff: noqa: E402
import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import django

scratch = tempfile.TemporaryDirectory(prefix="pairlab-operations-")
FOLDER = Path(scratch.name)
os.environ |= {
    "PAIRLAB_HOME": str(FOLDER / "home"),
    "PAIRLAB_PUBLIC_URL": "https://pairlab.example.org",
    "PAIRLAB_TRUST_PUBLIC_URL": "1",
    "DJANGO_SETTINGS_MODULE": "pairlab.settings",
}
django.setup()

import numpy as np
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import transaction

from benchmarks.filling import win_every_seat
from pairlab.launcher import migrate
from studies import recruiting
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.models import Answer, Dataset, Photo, Study, Trial, picture_name

ANSWERS_PER_PAIR, BLOCK_SIZE, CELLS = 10, 30, 45


def make_study(sittings: int) -> Study:
    rng = np.random.default_rng(0)
    dataset = Dataset.objects.create(name="Made up", basis="Made up", group_columns=["gender"])
    photos = Photo.objects.bulk_create(
        Photo(
            dataset=dataset, item=f"{at}.jpg", person=str(at), value=value, split="test", digest=rng.bytes(32).hex(),
            groups={"gender": ("female", "male")[at % 2]},
        )
        for at, value in enumerate(rng.lognormal(3.4, 0.22, sittings // 2))
    )  # fmt: skip
    for photo in photos:
        default_storage.save(picture_name(dataset.pk, photo.digest), ContentFile(rng.bytes(30_000)))
    per_cell = round(sittings * BLOCK_SIZE / ANSWERS_PER_PAIR / CELLS)
    study = Study.objects.create(name="Made up", dataset=dataset, per_cell=per_cell, answers_per_pair=ANSWERS_PER_PAIR)
    prepare(study)
    study.contestants.all().delete()
    recruiting.configure(study, {"route": "prolific-link", "reward": 1, "completion_code": "DONE"})
    launch.launch(study, launch.quote(study).token)
    return study


@transaction.atomic
def answer_everything(study: Study) -> list[str]:
    sitting_of = win_every_seat(study)
    Answer.objects.bulk_create(
        Answer(sitting_id=sitting_of[seat], trial_id=trial, choice="left", response_ms=900)
        for trial, seat in Trial.objects.values_list("pk", "seat")
    )
    return list(study.participants.values_list("worker_id", flat=True))


def seconds(*words: object, **environment: str) -> float:
    before = os.times()
    command = [Path(sys.executable).with_name("pairlab"), *map(str, words)]
    subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return round(after.children_user + after.children_system - before.children_user - before.children_system, 1)


def measure(sittings: int) -> dict[str, float]:
    call_command("flush", interactive=False)
    shutil.rmtree(settings.MEDIA_ROOT, ignore_errors=True)
    study = make_study(sittings)
    ids = answer_everything(study)
    export, backup = FOLDER / "export.csv", FOLDER / f"{sittings}.zip"
    del ids[::100]
    export.write_text("Participant id,Status\n" + "".join(f"{one},AWAITING REVIEW\n" for one in ids))
    return {
        "sittings": study.sittings.count(),
        "answers": Answer.objects.count(),
        "recruit status, recording every reward": seconds("recruit", study.pk, "status"),
        "recruit reconcile, with 1% missing": seconds("recruit", study.pk, "reconcile", export),
        "pay make-list": seconds("pay", study.pk, "make-list"),
        "pay list": seconds("pay", study.pk, "list", 1),
        "pay ledger": seconds("pay", study.pk, "ledger"),
        "backup": seconds("backup", backup),
        "backup_mb": round(backup.stat().st_size / 1e6),
        "restore": seconds("restore", backup, PAIRLAB_HOME=str(FOLDER / f"restored-{sittings}")),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sittings", type=int, default=10_000)
    large = parser.parse_args().sittings
    migrate()
    print(json.dumps({"small": measure(large // 10), "large": measure(large)}))
