"""The folder given to `pairlab run --out`: which study it stands for, and what is written there."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

from studies import outputs
from studies.errors import Refusal
from studies.models import Study

REPORT_FILES = "run"  # The batch that they are written as.
REPORT_NAMES = [
    "report.html", "accuracy_by_bin.csv", "contrasts.csv", "tables.xlsx", "replication.zip", "labels.csv", "pairs.csv",
    "answers.csv", "excluded_answers.csv", "trials.csv", "predictions.csv", "model_answers.csv",
    "audit_pairs.csv", "audit_predictions.csv", "audit_answers.csv",
]  # fmt: skip


def study_in(out: Path, *, simulated: bool) -> Study | None:
    """A hidden mark in the folder keeps its study when it is renamed or copied."""
    studies = Study.objects.filter(simulated=simulated).exclude(out_dir="")
    if study := studies.filter(out_dir=str(out.resolve())).last():
        return study
    marked = next((each for each in studies if _is_marked(out, each)), None)
    # A copy of a draft's folder is the start of another study.
    if marked and not marked.launched and _is_marked(Path(marked.out_dir), marked):
        return None
    return marked


def follow(out: Path) -> Study | None:
    """The folder's study, or else its rehearsal. Both learn where the folder is now, so that an erasure finds it."""
    found = [study for simulated in (False, True) if (study := study_in(out, simulated=simulated))]
    for study in found:
        if study.out_dir != str(out.resolve()):
            settle_in(study, out)
    return found[0] if found else None


def settle_in(study: Study, out: Path) -> None:
    """Make this the study's folder."""
    with outputs.writing(out) as staging:
        (staging / _mark_name(study)).write_text(_mark(study))
    here = str(out.resolve())
    if study.out_dir != here and study.out_dir in study.report_dirs:
        # Its report came along, by a move or as a copy.
        left = [] if Path(study.out_dir).is_dir() else [study.out_dir]
        study.report_dirs = sorted({*study.report_dirs, here} - set(left))
    study.out_dir = here
    study.save(update_fields=["out_dir", "report_dirs"])


@contextmanager
def one_run_at_a_time(study_path: Path, out: Path, *, simulated: bool) -> Iterator[None]:
    """Two commands on one folder or one study file would each make the study, and each launch it."""
    with ExitStack() as held:
        for path in (out, study_path):
            name = hashlib.sha256(repr((str(path.resolve()), simulated)).encode()).hexdigest()[:32]
            try:
                held.enter_context(FileLock(settings.PAIRLAB_HOME / "locks" / f"run-{name}.lock", timeout=0))
            except Timeout:
                raise Refusal(f"Another `pairlab` command is already at work on {path}. Let it carry on.") from None
        yield


@contextmanager
def writing_report(study: Study, out: Path) -> Iterator[Path]:
    """Yield a folder for the report's files, and remember where they went, for any erasure."""
    study.refresh_from_db(fields=["report_dirs"])
    study.report_dirs = sorted({*study.report_dirs, str(out.resolve())})
    study.save(update_fields=["report_dirs"])
    with outputs.writing(out, REPORT_FILES) as staging:
        yield staging


def _mark_name(study: Study) -> str:
    return ".pairlab-rehearsal" if study.simulated else ".pairlab-study"


def _mark(study: Study) -> str:
    """The folder may be shared, so it does not hold the key, which opens the study."""
    return hashlib.sha256(study.key.encode()).hexdigest()


def _is_marked(folder: Path, study: Study) -> bool:
    mark = folder / _mark_name(study)
    return mark.is_file() and mark.read_bytes() == _mark(study).encode()
