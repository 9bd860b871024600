"""Time the admin's pages on a small and a large study, and the import of photos beside a plain Pillow script.

    python benchmarks/admin.py
    python benchmarks/admin.py pages [--photos 100000] [--answers 1000000]
    python benchmarks/admin.py import [--photos 4206] [--side 600] [--no-baseline]

Labels, pictures and answers are made up. Pages go through Django's whole stack, but not over a network.
"""

# ruff: noqa: E402
import argparse
import io
import json
import math
import os
import statistics
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import django

scratch = tempfile.TemporaryDirectory(prefix="pairlab-admin-")
os.environ |= {"PAIRLAB_HOME": scratch.name, "DJANGO_SETTINGS_MODULE": "pairlab.settings"}
django.setup()

import numpy as np
from django.contrib.auth.models import User
from django.db import connection, reset_queries, transaction
from django.db.models import Model
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from PIL import Image, ImageOps

from pairlab.launcher import migrate
from studies import recruiting
from studies.datasets.importing import import_dataset
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.models import Answer, Dataset, FaceCount, Participant, Payment, Photo, Sitting, Study
from studies.models.sql import insert_rows, run_sql
from studies.participation.progress import refresh_tally

STUDY_PAGES = ["study", "pairs", "settings", "models", "plan", "report", "preview", "recruiting_setup"]
STUDY_PAGES += ["protocol", "ethics", "amendments", "erase_participants", "conditions"]
ANSWERS_PER_PAIR = 10
REPEATS = 5


def make_study(photos: int, answers: int) -> Study:
    """A ready study, with its faces cropped, that wants at least this many answers."""
    rng = np.random.default_rng(0)
    dataset = Dataset.objects.create(
        name="Made up", basis="Made up", measurement="measured", group_columns=["gender"], summary={"photos": photos}
    )
    digests = [rng.bytes(32).hex() for _ in range(photos)]
    Photo.objects.bulk_create(
        Photo(
            dataset=dataset, item=f"{at}.jpg", person=str(at), value=value, split="test", digest=digests[at],
            groups={"gender": ("female", "male")[at % 2]},
        )
        for at, value in enumerate(rng.lognormal(3.4, 0.22, photos))
    )  # fmt: skip
    faces = ((dataset.pk, "face", digest, 1, 0.2) for digest in digests)
    insert_rows(FaceCount, ["dataset_id", "crop", "digest", "faces", "share"], faces)
    per_cell = math.ceil(answers / 45 / ANSWERS_PER_PAIR)
    study = Study.objects.create(
        name="Made up", dataset=dataset, per_cell=per_cell, answers_per_pair=ANSWERS_PER_PAIR, crop="face"
    )
    prepare(study)
    recruiting.configure(study, {"route": "invitations", "reward": 1})
    return study


def insert_from(example: Model, rows: str, **columns: str) -> None:
    """Insert a copy of `example` for each of the SQL `rows`, with some `columns` computed from them."""
    fixed = {
        field.column: field.get_db_prep_save(field.pre_save(example, add=True), connection)
        for field in example._meta.concrete_fields
        if field.column not in columns and not (field.primary_key or field.has_db_default())
    }
    names = ", ".join(map(connection.ops.quote_name, [*columns, *fixed]))
    values = ", ".join([*columns.values(), *["%s"] * len(fixed)])
    run_sql(f"INSERT INTO {example._meta.db_table} ({names}) SELECT {values} {rows}", fixed.values())


@transaction.atomic
def answer_everything(study: Study) -> None:
    """Give each seat a paid participant who has won it. They take the seat's id."""
    route, now = recruiting.current(study), timezone.now()
    seats = f"FROM studies_seat WHERE study_id = {study.pk}"
    insert_from(Participant(study=study), seats, id="id", worker_id="id")
    sitting = Sitting(study=study, recruitment=route, state="won", consented_at=now, active_at=now, finished_at=now)
    flags = """CASE id %% 10 WHEN 0 THEN '["away"]' ELSE '[]' END"""
    insert_from(sitting, seats, id="id", participant_id="id", seat_id="id", flags=flags, secret="id", pay_code="id")
    run_sql(f"UPDATE studies_seat SET winner_id = id WHERE study_id = {study.pk}")
    answer = Answer(choice="left", response_ms=900, away_ms=0, shown_px=300, input="key")
    insert_from(answer, f"FROM studies_trial WHERE seat_id IN (SELECT id {seats})", sitting_id="seat_id", trial_id="id")
    payment = Payment(recruitment=route, kind="reward", state="owed", amount=1, fee=0)
    insert_from(payment, seats, sitting_id="id", worker_id="id")
    refresh_tally(study)


def time_page(client: Client, name: str, *subjects: int) -> tuple[float, int]:
    seconds = []
    for _ in range(REPEATS):
        reset_queries()
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            reply = client.get(reverse(f"admin:{name}", args=subjects))
            seconds.append(time.perf_counter() - started)
        assert reply.status_code == 200, name
    return round(1000 * statistics.median(seconds), 1), len(queries)


def time_pages(client: Client, photos: int, answers: int) -> dict[str, tuple[float, int]]:
    study = make_study(photos, answers)
    found = {"steps": time_page(client, "study", study.pk), "launch": time_page(client, "recruiting_launch", study.pk)}
    launch.launch(study, launch.quote(study).token)
    answer_everything(study)
    found |= {name: time_page(client, name, study.pk) for name in [*STUDY_PAGES, "recruiting_ledger"]}
    found["erase_pictured"] = time_page(client, "erase_pictured", study.dataset_id)
    found |= {name: time_page(client, name) for name in ("index", "datasets", "choose_dataset", "teams")}
    found |= {name: time_page(client, name, study.dataset.team_id) for name in ("team", "team_log")}
    return found | {"dataset": time_page(client, "dataset", study.dataset_id)}


def pages(options: argparse.Namespace) -> dict[str, object]:
    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.create_superuser("admin"))
    small, large = time_pages(client, 1000, 2700), time_pages(client, options.photos or 100_000, options.answers)
    print(f"{'':20}{'small: ms, queries':>22}{'large: ms, queries':>22}")
    for name in large:
        print(f"{name:20}{small[name]!s:>22}{large[name]!s:>22}")
    slowest = max(large, key=large.__getitem__)
    return {
        "slowest_page": slowest,
        "slowest_ms": large[slowest][0],
        "extra_queries": max(large[name][1] - small[name][1] for name in large),
    }


def make_archive(folder: Path, count: int, size: tuple[int, int]) -> tuple[Path, Path]:
    """Each JPEG is a different window on one grainy pattern, and about as large as a photo of its size."""
    rng = np.random.default_rng(0)
    pattern = Image.fromarray(rng.integers(256, size=(120, 120, 3), dtype=np.uint8)).resize((6600, 6600))
    grain = Image.effect_noise(size, 30).convert("RGB")

    def picture(at: int) -> bytes:
        left, top = at % 240 * 25, at // 240 % 240 * 25
        window = pattern.crop((left, top, left + 600, top + 600)).resize(size, Image.Resampling.BILINEAR)
        Image.blend(window, grain, 0.15).save(out := io.BytesIO(), "JPEG", quality=90)
        return out.getvalue()

    with zipfile.ZipFile(folder / "photos.zip", "w") as archive, ThreadPoolExecutor(2) as pool:
        for at, content in enumerate(pool.map(picture, range(count))):
            archive.writestr(f"photos/{at}.JPG", content)
    (folder / "labels.csv").write_text("file,bmi\n" + "".join(f"{at}.jpg,{18 + at % 30}\n" for at in range(count)))
    return folder / "labels.csv", folder / "photos.zip"


def plain_script(archive_path: Path, out: Path) -> None:
    out.mkdir()
    with zipfile.ZipFile(archive_path) as archive:
        for at, name in enumerate(archive.namelist()):
            image = Image.open(io.BytesIO(archive.read(name)))
            image.thumbnail((1024, 1024), Image.Resampling.LANCZOS)
            ImageOps.exif_transpose(image).convert("RGB").save(out / f"{at}.jpg", quality=92)


def time_import(count: int, size: tuple[int, int], baseline: bool) -> dict[str, float]:
    folder = Path(tempfile.mkdtemp(dir=scratch.name))
    table, archive = make_archive(folder, count, size)
    started = time.perf_counter()
    dataset = import_dataset(table, name="Made up", photos=archive)
    seconds = time.perf_counter() - started
    assert dataset.photos.count() == count
    found = {"photos": count, "archive_mb": archive.stat().st_size >> 20, "seconds": round(seconds, 2)}
    if baseline:
        started = time.perf_counter()
        plain_script(archive, folder / "plain")
        plain_seconds = time.perf_counter() - started
        found |= {"plain_seconds": round(plain_seconds, 2), "speed": round(plain_seconds / seconds, 2)}
    return found


def importing(options: argparse.Namespace) -> dict[str, object]:
    """`import_speed` is the lower of the ratios at the sizes timed."""
    counts = {(options.side, options.side): 4206} if options.side else {(600, 600): 4206, (4000, 3000): 60}
    imports = {
        f"{width}x{height}": time_import(options.photos or count, (width, height), options.baseline)
        for (width, height), count in counts.items()
    }
    speed = {"import_speed": min(timed["speed"] for timed in imports.values())} if options.baseline else {}
    return {"imports": imports, **speed}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["pages", "import"], nargs="?", help="by default, both")
    parser.add_argument("--photos", type=int)
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--side", type=int, help="of square photos, in place of 600 x 600 and 4000 x 3000 pixels")
    parser.add_argument("--no-baseline", dest="baseline", action="store_false")
    chosen = parser.parse_args()
    migrate()
    results: dict[str, object] = {}
    if chosen.what != "pages":
        results |= importing(chosen)
    if chosen.what != "import":
        results |= pages(chosen)
    print(json.dumps(results))
