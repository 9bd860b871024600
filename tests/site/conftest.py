import os
import shutil
import subprocess

import pytest

from studies.rehearsal.faces import draw_dataset
from tests.services import PAIRLAB, postgres_programs

STUDY = """\
name = "Small"
[dataset]
table = "labels.csv"
basis = "Drawn for a test"
[pairs]
bins = "0.5,5,15"
per_cell = 4
[task]
block_size = 12
"""
BROUGHT_MODEL = '[[models]]\npredictions = "predictions.csv"\n'


def needs(*programs):
    missing = [name for name in programs if not (postgres_programs() if name == "postgres" else shutil.which(name))]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


@pytest.fixture
def environment(tmp_path):
    """What a user has: an empty data folder, and none of the test run's settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PAIRLAB", "DJANGO"))}
    kept["PAIRLAB_WEB_PROCESSES"] = "1"  # Each takes seconds to start.
    return kept | {"PAIRLAB_HOME": str(tmp_path / "home"), "PAIRLAB_LANDMARKS": os.environ["PAIRLAB_LANDMARKS"]}


@pytest.fixture
def pairlab(environment, tmp_path):
    def run(*arguments, refused=False, **changes):
        done = subprocess.run(
            [PAIRLAB, *map(str, arguments)],
            env=environment | changes,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert bool(done.returncode) == refused and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def study_path(tmp_path):
    """A small study of drawn faces. Its model is a file of predictions, so it needs no torch."""
    rows = [line.split(",") for line in draw_dataset(tmp_path, 60).read_text().splitlines()[1:]]
    (tmp_path / "predictions.csv").write_text("item,prediction\n" + "".join(f"{row[0]},{row[2]}\n" for row in rows))
    (tmp_path / "study.toml").write_text(STUDY + BROUGHT_MODEL)
    return tmp_path / "study.toml"


@pytest.fixture
def shared_key(environment, settings):
    """Simulated participants sign their own receipts, so the site must have this process's key."""
    environment["PAIRLAB_SECRET_KEY"] = settings.SECRET_KEY
