"""Answers stored a second, from arrival to hand-off, beside oTree and Turkle.

The first run installs the two peers in the user's cache folder. It needs PostgreSQL's programs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.collecting import peers
from tests.services import Postgres


def pairlab(home, rounds, database_url=""):
    environment = os.environ | {"PAIRLAB_HOME": str(home), "PAIRLAB_DATABASE_URL": database_url}
    command = [sys.executable, "-m", "benchmarks.collecting.pairlab_site", str(rounds)]
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def ratio(ours, theirs):
    return round(ours["per_second"] / theirs["per_second"], 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        sqlite, next_pair_ms = pairlab(Path(folder) / "sqlite", rounds)
        with Postgres() as server:
            postgres, _ = pairlab(Path(folder) / "postgres", rounds, server.url)
        otree, turkle = peers.otree(Path(folder), rounds), peers.turkle(rounds)
    runs = {"otree": otree, "turkle": turkle}
    runs |= {f"sqlite_{name}": run for name, run in sqlite.items()}
    runs |= {f"postgres_{name}": run for name, run in postgres.items()}
    for name, run in runs.items():
        print(f"{name:28} {run['per_second']:6,} a second   p95 {run['p95_ms']:4} ms   {run['errors']} errors")
    summary = {
        "each_answer": ratio(sqlite["each_answer"], otree),
        "with_photos": ratio(sqlite["with_photos"], otree),
        "blocks": ratio(sqlite["blocks"], turkle),
        "p95_ms": sqlite["each_answer"]["p95_ms"],
        "next_pair_ms": next_pair_ms,
        "errors": sum(run["errors"] for run in [*sqlite.values(), *postgres.values()]),
        "large_sqlite": ratio(sqlite["each_answer_large"], sqlite["each_answer"]),
        "large_postgres": ratio(postgres["each_answer_large"], postgres["each_answer"]),
    }
    print(json.dumps(summary | {"runs": runs}))


if __name__ == "__main__":
    main()
