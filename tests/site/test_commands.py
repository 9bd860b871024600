"""The installed command, run as a user runs it."""

import re
import shlex
import socket
import subprocess
import sys

import httpx
import pandas as pd
import psutil
from playwright.sync_api import expect

from studies.rehearsal.participants import TaskClient
from tests.services import PAIRLAB, Service, free_port, listening, wait_until


def start(arguments, environment, log):
    output = log.open("w")
    return Service([PAIRLAB, *map(str, arguments)], None, env=environment, stdout=output, stderr=output)


def printed(log, pattern):
    return wait_until(lambda: re.search(pattern, log.read_text()))[1]


def test_london_is_rehearsed_end_to_end(pairlab, shared_data, tmp_path):
    said = pairlab("run", shared_data / "london/study.toml", "--rehearse", "--out", "out")
    pairs, answers, predictions = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("pairs", "answers", "predictions")
    )
    assert (len(pairs), len(answers)) == (300, 900) and answers["simulated"].all()
    ages = pd.read_csv(shared_data / "london/labels.csv").set_index("file")["age"]
    assert predictions["item"].is_unique and len(predictions) == 200
    assert predictions["prediction"].corr(predictions["item"].map(ages)) >= 0.6

    again = shlex.split(re.search("pairlab (report .*)", said)[1])
    pairlab(*again)
    table = (tmp_path / "out/accuracy_by_bin.csv").read_text()
    assert (tmp_path / again[-1] / "accuracy_by_bin.csv").read_text() == table


def test_the_papers_pairs_need_no_data_folder(pairlab, shared_data, tmp_path):
    pairlab("pairs", shared_data / "paper-shaped.csv", "--out", "pairs.csv")
    pairs = pd.read_csv(tmp_path / "pairs.csv")
    assert ",".join(pairs) == "pair,category,bin_low,bin_high,item_a,item_b,value_a,value_b"
    uses = pairs[["item_a", "item_b"]].stack().value_counts()
    assert (len(pairs), len(uses), uses.max()) == (900, 838, 3)
    assert not (tmp_path / "home").exists()


def test_refusals_name_their_cause(pairlab, study_path, tmp_path):
    assert "largest size that fits" in pairlab("pairs", "labels.csv", "--out", "p.csv", refused=True)
    assert "no group column “sect”" in pairlab("pairs", "labels.csv", "--group", "sect", "--out", "p.csv", refused=True)
    assert "missing.toml" in pairlab("run", "missing.toml", "--out", "out", refused=True)
    assert not (tmp_path / "p.csv").exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in pairlab("serve", "--port", taken.getsockname()[1], refused=True)


def test_a_killed_rehearsal_resumes_and_a_changed_design_is_refused(pairlab, study_path, environment, tmp_path):
    study_path.write_text(study_path.read_text() + '[recruiting]\nroute = "mturk"\nreward = 1\n')
    command = ["run", study_path, "--rehearse", "--out", tmp_path / "out"]
    with start(command, environment, tmp_path / "log") as first:
        wait_until(lambda: any('"Accepted"' in file.read_text() for file in tmp_path.glob("home/rehearsals/*")))
        children = psutil.Process(first.process.pid).children(recursive=True)
    assert len(children) >= 4
    wait_until(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))

    pairlab(*command, "--port", free_port())
    assert len(pd.read_csv(tmp_path / "out/answers.csv")) == 72
    study_path.write_text(study_path.read_text().replace("per_cell = 4", "per_cell = 3"))
    assert "has changed since" in (said := pairlab(*command, refused=True)) and "per_cell" in said


def test_a_real_run_prints_a_link_and_waits_for_its_answers(study_path, environment, tmp_path, browser):
    settings = (
        "block_size = 24\nanswers_per_pair = 1\npractice_trials = 0\n[quality]\ncatch_trials = 0\ntoo_fast_ms = 0"
        "\nmotion_check = false\nexclude_automated = false"
    )
    study_path.write_text(study_path.read_text().replace("block_size = 12", settings))
    with start(["run", study_path, "--out", tmp_path / "out"], environment, tmp_path / "log") as run:
        page = browser.new_page()
        page.goto(printed(tmp_path / "log", r"Link: (\S+)"))
        page.get_by_label("I am 18 or over").check()
        page.get_by_role("button", name="Start").click()
        page.get_by_role("button", name="Continue").click()
        for position in range(24):
            expect(page.locator("#count")).to_have_text(f"Pair {position + 1} of 24")
            page.locator('#left[aria-disabled="false"]').wait_for()
            page.keyboard.press(["ArrowLeft", "ArrowRight"][position % 2])
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
        assert run.process.wait(90) == 0
    answers = pd.read_csv(tmp_path / "out/answers.csv")
    assert len(answers) == 24 and (answers["chosen"] == answers["left"]).sum() == 12 and "simulated" not in answers


def test_serve_is_safe_by_default_and_the_doctor_tells_up_from_down(pairlab, environment, tmp_path):
    port = free_port()
    with start(["serve", "--port", port], environment, tmp_path / "log") as site:
        password = printed(tmp_path / "log", r"Password: (\S+)")
        login = httpx.get(f"http://127.0.0.1:{port}/admin/login/", timeout=60)
        assert "frame-ancestors 'none'" in login.headers["content-security-policy"] and len(password) >= 16
        assert "DEBUG" not in httpx.get(f"http://127.0.0.1:{port}/t/nothing").text
        processes = psutil.Process(site.process.pid).children(recursive=True)
        bound = {link.laddr.ip for each in processes for link in each.net_connections() if link.status == "LISTEN"}
        assert bound == {"127.0.0.1"}
        assert "already running" in pairlab("serve", refused=True)
        wait_until(lambda: subprocess.run([PAIRLAB, "doctor", "--only", "sweep"], env=environment).returncode == 0)
        assert "FAULT" not in pairlab("doctor")
    wait_until(lambda: not listening(port))
    said = pairlab("doctor", refused=True, PAIRLAB_PUBLIC_URL="http://localhost")
    assert "FAULT web: Nothing answers" in said and "not a public HTTPS address" in said
    assert (tmp_path / "home").stat().st_mode & 0o077 == (tmp_path / "home/secret.key").stat().st_mode & 0o077 == 0


def test_the_deployment_checks_pass_and_the_site_loads_no_torch(pairlab, environment):
    assert "no issues (0 silenced)" in pairlab("check", "--deploy", PAIRLAB_PUBLIC_URL="https://lab.example.org")
    assert "No changes" in pairlab("makemigrations", "--check", "--dry-run")
    script = "import sys, pairlab.wsgi, pairlab.urls, studies.tasks;"
    script += "assert not {'torch', 'matplotlib'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_the_demo_runs_the_papers_study_and_leaves_one_to_answer(environment, shared_key, tmp_path):
    with start(["demo"], environment, tmp_path / "log"), httpx.Client(timeout=60) as http:
        wait_until(lambda: re.search("Password|Error", (tmp_path / "log").read_text()), 400)
        task = TaskClient(http, printed(tmp_path / "log", r"yourself: (\S+)")).arrive().consent()
        assert task.answer(0, "left") == 1
    overall = pd.read_csv(tmp_path / "home/demo/accuracy_by_bin.csv").query("category == 'all' and bin_low.isna()")
    assert overall[["pairs", "answers"]].to_numpy().tolist() == [[900, 2700], [900, 900]]
    assert overall["accuracy"].between(0.7, 0.95).all() and overall["simulated"].all()
