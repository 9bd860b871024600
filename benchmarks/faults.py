"""Kill the parts of Pairlab, one or two at once, at seeded moments of a rehearsed study, and count what was lost.

It needs PostgreSQL's and Redis's programs. Filling the disk needs the right to mount a tmpfs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import django

from benchmarks.faulting.sites import Deployed, Local

MODES = {"deployed": Deployed, "local": Local}
MUST_BE_ZERO = [
    "lost_answers",
    "double_payments",
    "unknown_payments",
    "wrong_fill",
    "wrong_model_answers",
    "stuck_jobs",
]


def run_mode(mode, options):
    with tempfile.TemporaryDirectory() as folder, MODES[mode](Path(folder)) as site:
        os.environ.update(site.environment_of("shell"))
        django.setup()
        from benchmarks.faulting import study

        try:
            return study.run(
                site, Path(folder), options.kills or (8 if options.quick else 100), options.seed, options.quick
            )
        finally:
            if options.logs:
                shutil.copy(site.log, options.logs / f"{mode}.log")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="a small study, 8 kills in each mode, and no wait for leases"
    )
    parser.add_argument("--kills", type=int, help="in each mode (100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mode", choices=MODES, help="by default both, side by side")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the site's logs")
    options = parser.parse_args()
    if options.mode:
        summary = run_mode(options.mode, options)
    else:
        # Each needs a process of its own, because Django's settings differ.
        runs = {
            mode: subprocess.Popen([sys.executable, *sys.argv, "--mode", mode], stdout=subprocess.PIPE)
            for mode in MODES
        }
        results = {mode: json.loads(run.communicate()[0]) for mode, run in runs.items()}
        summary = {key: sum(result[key] for result in results.values()) for key in ["kills", *MUST_BE_ZERO]} | results
    print(json.dumps(summary))
    sys.exit(any(summary[key] for key in MUST_BE_ZERO))


if __name__ == "__main__":
    main()
