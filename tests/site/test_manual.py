"""Every command that the manual shows, as a real process."""

import re
import shlex
import subprocess
from pathlib import Path

import httpx
import pytest
from django.core.management import get_commands, load_command_class

from studies.rehearsal.participants import TaskClient
from tests.services import PAIRLAB, wait_until
from tests.site.test_commands import printed, start

ROOT = Path(__file__).parents[2]
MANUAL = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
# These keep a site up, or train. Their own tests run them as processes.
RUN_ELSEWHERE = {"demo", "serve", "benchmark"}


def examples():
    blocks = re.findall(r"^```\w*\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    lines = "\n".join(blocks).replace("\\\n", " ").splitlines()
    return [re.split(r"\s[|>#]|\s{3}", line)[0] for line in lines if line.startswith("pairlab ")]


@pytest.mark.parametrize("example", examples())
def test_each_example_is_a_command_line_that_pairlab_takes(example):
    _, name, *arguments = shlex.split(example)
    load_command_class(get_commands()[name], name).create_parser("pairlab", name).parse_args(arguments)


def test_a_study_goes_through_every_command(pairlab, study_path, environment, shared_key, tmp_path):
    ran = {"run", "doctor"}

    def do(line, *, typed=None, **changes):
        arguments = shlex.split(line)
        ran.add(arguments[0])
        if typed is None:
            return pairlab(*arguments, **changes)
        done = subprocess.run([PAIRLAB, *arguments], env=environment, input=typed, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    text = study_path.read_text().replace(
        "block_size = 12", "block_size = 24\nanswers_per_pair = 1\n[quality]\ncatch_trials = 0"
    )
    study_path.write_text(text + '[recruiting]\nreward = 1\nid_parameter = "id"\n')
    pictured = (tmp_path / "labels.csv").read_text().splitlines()[1].split(",")[0]
    design = "labels.csv --bins 0.5,5,15 --per-cell 4"
    assert "Wrote 24 pairs" in do(f"pairs {design} --out drawn.csv")
    assert "A sitting is" in do(f"plan {design}")
    assert "Wrote" in do("wording de --out wording.po")
    assert "ethics.html" in do("ethics study.toml --out out")
    assert "SHA-256" in do("register study.toml --out out")

    with start(["run", study_path, "--out", tmp_path / "out", "--confirm", 1], environment, tmp_path / "log") as run:
        link = printed(tmp_path / "log", r"Link: (\S+)")
        assert "already at work" in do("run study.toml --out out --confirm 1", refused=True)
        assert "Corrected the contact" in do("amend out text contact --to lab@example.org --reason Forgotten")
        wait_until(lambda: subprocess.run([PAIRLAB, "doctor"], env=environment).returncode == 0)
        with httpx.Client(trust_env=False, timeout=60) as http:
            task = TaskClient(http, f"{link}?id=early").arrive().consent()
            task.answer_all([(at, ["left", "right"][at % 2], 1500) for at in task.unanswered()])
            assert "is closed" in do("recruit out close")
            printed(tmp_path / "log", "(still at work)")
            task.finish()
        assert run.process.wait(90) == 0
    assert "1 payment to make" in (tmp_path / "log").read_text()
    assert len((tmp_path / "out/answers.csv").read_text().splitlines()) == 1 + 24

    (tmp_path / "out").rename(tmp_path / "moved")
    assert "Made list 1" in do("pay moved make-list")
    assert "Wrote" in do("report moved/labels.csv --answers moved/answers.csv --bins 0.5,5,15 --out again")
    assert "trials" in do("trials moved --out trials --consent 'Drawn faces show nobody'")
    assert "Wrote backup.zip" in do("backup backup.zip")
    assert "Restored" in do("restore backup.zip", PAIRLAB_HOME=str(tmp_path / "second home"))
    assert "Erased 2 photos" in do(f"erase moved pictured {pictured} --yes")
    assert "lab (Prolific)" in do("account lab --project abc123", typed="a-made-up-token\n")
    assert "local" in do("endpoint local --url http://127.0.0.1:9/v1 --model any")
    made = do("createsuperuser --no-input --username lab --email lab@example.org", DJANGO_SUPERUSER_PASSWORD="x" * 12)
    assert "created" in made and "is an operator" in do("grant lab teams", refused=True)
    assert "lab: teams" in do("grant")
    assert "does not exist" in do("changepassword nobody", refused=True)
    assert "attempts" in do("axes_reset")
    assert set(re.findall(r"(?:^|`)pairlab ([a-z_]+)", MANUAL, re.MULTILINE)) <= ran | RUN_ELSEWHERE
