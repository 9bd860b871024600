"""Play people and programs against `pairlab serve` on default settings, and give each kind's share in the main figure.

Everyone runs in real time, with the receipts that the server gave them. What a person would see comes from the
simulation, which reads the database. The screenshot agent needs Chromium, and takes most of the time.
"""

import argparse
import json
import os
import tempfile

KINDS = ["no_photos", "instant", "unconfirmed", "all_unseen", "guessers", "honest", "tailored", "screenshot_agent"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sittings", type=int, default=200, help="of each kind; twice as many guessers and honest")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(PAIRLAB_HOME=home, PAIRLAB_PROXIES="1")
        from benchmarks.peopling.trial import play

        results = play(options.kinds, options.sittings, options.seed)
    for kind, result in results.items():
        print(f"{kind:17} {result['counted']:4} of {result['played']} counted   {result['left_out_for']}")
    shares = {kind: round(result["counted"] / result["played"], 4) for kind, result in results.items()}
    print(json.dumps(shares | {"runs": results}))


if __name__ == "__main__":
    main()
