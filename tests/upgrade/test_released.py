"""What the released commit wrote opens whole, and goes on collecting. write_released.py made the archive."""

import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import nullcontext
from pathlib import Path

import psycopg
import pytest

from tests.services import Postgres
from tests.site.conftest import needs

HERE = Path(__file__).parent


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=needs("postgres"))])
@pytest.mark.parametrize("how", ["migrate", "restore"])
def test_released_data_opens_whole_and_its_study_finishes(tmp_path, how, database):
    with tarfile.open(HERE / "released.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    home = tmp_path / "home"
    if how == "restore":
        shutil.rmtree(home / "files")
    if how == "restore" or database == "postgresql":
        (home / "pairlab.sqlite3").unlink()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PAIRLAB")}
    environment |= {"PAIRLAB_HOME": str(home), "DJANGO_SETTINGS_MODULE": "pairlab.settings"}
    with Postgres("fsync=off") if database == "postgresql" else nullcontext() as postgres:
        if postgres:
            environment["PAIRLAB_DATABASE_URL"] = postgres.url
        if postgres and how == "migrate":
            with psycopg.connect(postgres.url) as link:
                link.execute((tmp_path / "postgresql.sql").read_bytes())
        command = [sys.executable, "-m", "tests.upgrade.carry_on", tmp_path, how]
        done = subprocess.run(command, env=environment, cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
