"""From upload to downloaded report in Chromium, against `pairlab serve` and its real workers.

Set PAIRLAB_SCREENSHOTS to a folder to keep a picture of each screen.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.staticfiles import finders
from playwright.sync_api import expect

from studies.rehearsal.faces import draw_dataset
from tests.page import driving

PATIENCE_MS = 120_000
ERRORS = '<ul class="errorlist"><li>Too wide</li></ul>'
# To preload style sheets, axe would add inline ones, which the site's policy blocks.
AXE = {"preload": False, "resultTypes": ["violations"]}


@pytest.fixture
def site(tmp_path):
    """The address and login that a first `pairlab serve` prints."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PAIRLAB_", "DJANGO_"))}
    command = [Path(sys.executable).with_name("pairlab"), "serve", "--port", "0"]
    environment["PAIRLAB_HOME"] = str(tmp_path / "home")
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield [server.stdout.readline().split()[-1] for _ in range(3)]
        finally:
            server.terminate()


@pytest.fixture
def messy_folder(tmp_path):
    """A ZIP as a German Excel user might pack it, and a table of predictions for it."""
    folder = tmp_path / "Spring sample"
    labels = pd.read_csv(draw_dataset(folder, 80, seed=1))
    (folder / "labels.csv").unlink()
    (folder / labels["file"][7]).unlink()
    table = pd.DataFrame(
        {
            "Foto": labels["file"].str.replace("/", "\\").str.upper(),
            "Person": labels["person"],
            "Gender": labels["gender"].str[0].str.upper(),
            "Height (cm)": 170,
            "Weight (kg)": (labels["bmi"] * 1.7**2).round(1).mask(labels.index == 3),
        }
    )
    (folder / "Messwerte.csv").write_text("Frühjahr\n\n" + table.to_csv(sep=";", decimal=",", index=False), "cp1252")
    guesses = pd.DataFrame({"item": table["Foto"], "prediction": labels["bmi"] + labels.index % 9})
    guesses.drop([3, 7]).to_csv(tmp_path / "made-up model.csv", index=False)
    return shutil.make_archive(folder, "zip", folder), tmp_path / "made-up model.csv"


def test_from_a_messy_folder_to_a_downloaded_report(browser, site, messy_folder):
    (address, username, password), (archive, guesses) = site, messy_folder
    context = browser.new_context(viewport={"width": 1200, "height": 800})
    context.set_default_timeout(PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
    page.on("dialog", lambda dialog: dialog.accept())

    def press(name):
        page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).click()

    def see(text, screen):
        expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE_MS)
        page.wait_for_load_state()
        faults.extend((screen, fault["id"]) for fault in Axe().run(page, options=AXE).response["violations"])
        if folder := os.environ.get("PAIRLAB_SCREENSHOTS"):
            page.wait_for_timeout(500)  # For the photos, which load lazily.
            page.screenshot(path=Path(folder, f"{screen}.png"), full_page=True, caret="initial")

    page.goto(address)
    see("Password", "login")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    press("Log in")
    see("has passed", "welcome")
    press("Start a study")
    see("What the table needs", "upload")
    page.get_by_label("Files").set_input_files(archive)
    press("Upload and check")
    see("Messwerte.csv has no column", "columns")
    page.get_by_label("Photo's file name").select_option("foto")
    press("Read it again")
    see("2 rows left out", "dataset")
    page.get_by_label("Consent or licence basis").fill("Drawn by a program; nobody is pictured")
    page.get_by_label("The values were").select_option("measured")
    page.get_by_label("drawn or generated").check()
    press("Save the dataset")
    see("The dataset is saved", "saved")

    press("Start a study")
    page.get_by_label("Name").fill("Who is heavier?")
    see("the paper's design", "new")
    press("Start the study")
    see("cells cannot hold 20 pairs", "cells")
    press("Models")
    page.get_by_label("a model made elsewhere").set_input_files(guesses)
    press("Add the model")
    see("Primary", "models")
    press("Settings")
    page.get_by_role("textbox", name="Contact", exact=True).fill("lab@example.org")
    for label in ("Practice trials", "Catch trials", "Too fast, ms"):
        page.get_by_label(label).fill("0")
    for label in ("Motion check", "Exclude automated browsers"):
        page.get_by_role("checkbox", name=label).uncheck()
    press("Save the settings")
    see("The settings are saved", "settings")
    press("Pairs")
    page.get_by_label("Bins").fill("0.5,3,6,10,15")
    page.get_by_label("Pairs per category and bin").fill("5")
    press("Build the pairs")
    see("60 pairs", "pairs")
    press("Plan")
    press("Work it out")
    see("Work it out again", "plan")
    press("Overview")
    see("Every model has its result", "steps")

    with context.expect_page() as opened:
        press("Preview the task")
    expect(opened.value.get_by_text("lab@example.org").first).to_be_visible(timeout=PATIENCE_MS)
    opened.value.close()
    press("Rehearse")
    see("Go to the report", "rehearsal")
    press("Go to the report")
    expect(page.get_by_text("A model that has not finished")).to_be_hidden(timeout=PATIENCE_MS)
    press("Write the report")
    see("Downloads", "report")
    with context.expect_page() as opened:
        press("Read the report")
    expect(opened.value.get_by_role("heading", name="Who is heavier?")).to_be_visible(timeout=PATIENCE_MS)
    opened.value.close()
    with page.expect_download() as rehearsed:
        press("everything.zip")
    assert rehearsed.value.suggested_filename == "simulated-everything.zip"
    with zipfile.ZipFile(rehearsed.value.path()) as files:
        assert len(files.read("answers.csv").splitlines()) == 1 + 180

    press("Back to the real study")
    press("Review and launch")
    see("Launch", "launch")
    page.get_by_role("button", name=re.compile("^Launch")).click()
    press("Overview")
    with context.expect_page() as opened:
        page.get_by_role("link", name="/s/").click()
    answer_a_block(opened.value)
    see("1 of 6", "live")
    press("Close the study")
    press("Go to the report")
    press("Write the report")
    with page.expect_download() as real:
        press("report.html")
    assert "Who is heavier?" in real.value.path().read_text("utf-8")

    press("Studies")
    see("Read the report", "home")
    press("Change password")
    see("Old password", "password")
    press("Teams")
    press("My lab")
    see("Add someone", "team")
    press("Log")
    see("drawn-faces-report.html", "log")
    assert not faults, "\n".join(map(str, faults))


def answer_a_block(task):
    driving.agree(task)
    for turn in range(30):
        driving.await_pair(task, turn + 1)
        task.locator("#question").press(("ArrowLeft", "ArrowRight")[turn % 2])
    task.get_by_role("heading", name="Thank you").wait_for()
    task.close()


def test_a_finished_job_shows_its_result_and_keeps_messages_errors_and_typing(browser):
    def screen(messages, body, errors=""):
        return f"""<script src="/pairlab.js" defer></script>{messages}<div id="content">
            <div class="page" data-phase="{len(body)}">{body}
            <form><input name="seed"></form><form action="/other">{errors}<input name="bins"></form></div></div>"""

    waiting = screen('<ul class="messagelist"><li>A warning</li></ul>', '<p id="job" data-live>Working</p>', ERRORS)
    page, served = browser.new_page(), [waiting]
    page.route("http://localhost/pairlab.js", lambda route: route.fulfill(path=finders.find("admin/pairlab.js")))
    page.route("http://localhost/", lambda route: route.fulfill(body=served[-1], content_type="text/html"))
    page.goto("http://localhost/")
    served.append(screen("", '<p id="job" data-live>Working</p>'))
    page.locator("[name=seed]").fill("77")
    served.append(screen("", "<p>The result</p>"))
    expect(page.get_by_text("The result")).to_be_visible(timeout=PATIENCE_MS)
    assert page.locator("li").all_inner_texts() == ["A warning", "Too wide"]
    expect(page.locator("[name=seed]")).to_have_value("77")
    expect(page.locator("[name=seed]")).to_be_focused()
