"""Time a study that uses every feature, through the admin, the commands and Python, at two sizes.

    python benchmarks/features.py [--times 10]

The small study is the paper's in three conditions, with a model that predicts, one whose answers are brought as a
table, and one at an endpoint that is never called. Labels, pictures and answers are made up. Times are seconds of
processor time. A command's include starting Python, and a page's go through Django's whole stack but no network.
"""

# ruff: noqa: E402
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import django

scratch = tempfile.TemporaryDirectory(prefix="pairlab-features-")
os.environ |= {"PAIRLAB_HOME": f"{scratch.name}/home", "DJANGO_SETTINGS_MODULE": "pairlab.settings"}
django.setup()

import numpy as np
import pandas as pd
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client
from django.urls import reverse

import pairlab
from benchmarks.filling import win_every_seat
from pairlab.launcher import migrate
from studies.design.bins import PAPER_BINS
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.models import Answer, Endpoint, Trial
from studies.models.sealing import seal
from studies.participation.progress import refresh_tally
from studies.reports.study import write_report
from studies.scoring import control as scoring
from studies.scoring import worker
from studies.scoring.contestants import add_contestant
from tests.factories import draft_study, make_dataset

PEOPLE, PER_CELL = 450, 20
CONDITIONS = [{"name": "long"}, {"name": "brief", "exposure_ms": 500}, {"name": "glimpse", "exposure_ms": 100}]
PAGES = ["study", "conditions", "models", "gallery", "ethics", "amendments", "report"]
NOISE = 6  # In units of BMI, for people and models alike.
rng = np.random.default_rng(0)


class Stopwatch(dict):
    @contextmanager
    def timing(self, name):
        def spent():
            return time.process_time() + os.times().children_user + os.times().children_system

        started = spent()
        yield
        self[name] = round(spent() - started, 2)

    def command(self, name, *words):
        with self.timing(f"command: {name}"):
            command = [Path(sys.executable).with_name("pairlab"), *map(str, words)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def looks_higher(left, right):
    return np.asarray(left) - np.asarray(right) + rng.normal(0, NOISE, len(left)) > 0


def write_labels(dataset, folder):
    labels = pd.DataFrame(dataset.photos.values("item", "person", "value", "groups")).rename(columns={"value": "bmi"})
    labels["gender"] = [groups["gender"] for groups in labels.pop("groups")]
    labels["expression"] = np.resize(["neutral", "smiling"], len(labels))
    labels.to_csv(folder / "labels.csv", index=False)
    predictions = labels[["item"]].assign(prediction=labels["bmi"] + rng.normal(0, NOISE, len(labels)))
    predictions.to_csv(folder / "predictions.csv", index=False)
    return labels.set_index("item")["bmi"]


def answer_as_a_model(folder, values):
    trials = pd.read_csv(folder / "trials/trials.csv")
    left = looks_higher(trials["left"].map(values), trials["right"].map(values))
    trials.assign(model="asked", chosen=np.where(left, "A", "B")).to_csv(folder / "asked.csv", index=False)


@transaction.atomic
def answer_as_people(study):
    sitting_of = win_every_seat(study)
    shown = Trial.objects.filter(seat__study=study, catch_answer="")
    fields = ["pk", "seat", "a_on_left", "pair__photo_a__value", "pair__photo_b__value"]
    trials = pd.DataFrame(shown.values_list(*fields), columns=["pk", "seat", "a_on_left", "a", "b"])
    choices = np.where(looks_higher(trials["a"], trials["b"]) == trials["a_on_left"], "left", "right")
    Answer.objects.bulk_create(
        Answer(sitting_id=sitting_of[seat], trial_id=trial, choice=choice, response_ms=900)
        for trial, seat, choice in zip(trials["pk"], trials["seat"], choices.tolist(), strict=True)
    )
    refresh_tally(study)


def time_tables(watch, folder, per_cell):
    labels, report = folder / "labels.csv", folder / "report"
    with watch.timing("python: pairs, matched"):
        pairlab.pairs(labels, per_cell=per_cell, match="expression")
    watch.command(
        "pairs, matched",
        "pairs",
        labels,
        "--per-cell",
        per_cell,
        "--match",
        "expression",
        "--out",
        folder / "pairs.csv",
    )
    with watch.timing("python: own pairs"):
        pairlab.pairs(labels, file=folder / "pairs.csv")
    with watch.timing("python: plan"):
        pairlab.plan(labels, per_cell=per_cell)
    answers, predictions, asked = report / "answers.csv", report / "predictions.csv", folder / "asked.csv"
    with watch.timing("python: compare"):
        pairlab.compare(labels, answers, predictions, model_answers=asked)
    files = ["--answers", answers, "--predictions", predictions, "--model-answers", asked]
    watch.command("report", "report", labels, *files, "--out", folder / "again")


def measure(times, client):
    watch, folder = Stopwatch(), Path(tempfile.mkdtemp(dir=scratch.name))
    dataset = make_dataset(PEOPLE * times)
    values = write_labels(dataset, folder)
    study = draft_study(dataset, bins=PAPER_BINS, per_cell=PER_CELL * times, block_size=30, conditions=CONDITIONS)
    add_contestant(study, {"predictions": "predictions.csv"}, folder)
    with watch.timing("worker: build the pairs and seats"):
        prepare(study)
    watch.command("trials", "trials", study.pk, "--out", folder / "trials", "--consent", "Made up")
    answer_as_a_model(folder, values)
    with watch.timing("worker: take in two models' tables"):
        add_contestant(study, {"answers": "asked.csv"}, folder)
        scoring.start(study)
        worker.work()
    add_contestant(study, {"recipe": "api:never-called"}, folder)
    scoring.start(study)
    with watch.timing("worker: launch"):
        launch.launch(study)
    answer_as_people(study)

    for name in PAGES:
        address = reverse(f"admin:{name}", args=[study.pk])
        assert client.get(address).status_code == 200, name
        with watch.timing(f"page: {name}"):
            client.get(address)
    (folder / "report").mkdir()
    with watch.timing("worker: report"):
        write_report(study, folder / "report")
    time_tables(watch, folder, PER_CELL * times)

    paired = study.pairs.filter(kind="scored").values_list("photo_a__item", flat=True)
    because = ["--reason", "Made up", "--yes"]
    watch.command("amend label", "amend", study.pk, "label", paired[0], 40, *because)
    watch.command("amend answers", "amend", study.pk, "answers", 4, *because)
    watch.command("erase participant", "erase", study.pk, "participant", study.participants.first().worker_id, "--yes")
    watch.command("erase pictured", "erase", study.pk, "pictured", paired.last(), "--yes")
    return watch


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--times", type=int, default=10, help="how much larger the second study is")
    times = parser.parse_args().times
    migrate()
    Endpoint.objects.create(name="never-called", url="https://model.invalid/v1", model="none", sealed=seal(""))
    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.create_superuser("admin"))
    small, large = measure(1, client), measure(times, client)
    for name in small:
        print(f"{name:40}{small[name]:8.2f}{large[name]:8.2f}")
    print(json.dumps({"small": small, "large": large}))


if __name__ == "__main__":
    main()
