import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from django.core.management import CommandError

from tests.reports.conftest import assert_same_tables, pairlab

REPORT = "report labels.csv --answers answers.csv --predictions predictions.csv --bins 0.5:15.5:3 --out out"
HEADER = "contestant,category,bin_low,bin_high,pairs,answers,correct,accuracy,ci_low,ci_high"


def test_real_crowd_answers_match_their_reference_with_no_site(shared_data, tmp_path):
    dots = shared_data / "dots"
    script = (
        "import sys; from pairlab.cli import main; main(); assert not {'torch', 'studies.models'} & set(sys.modules)"
    )
    options = ["--answers", dots / "answers.csv", "--trait", "value", "--bins", "0,5,10,15,20,30", "--out", tmp_path]
    environment = os.environ | {"PAIRLAB_HOME": str(tmp_path / "home"), "DJANGO_SETTINGS_MODULE": ""}
    subprocess.run([sys.executable, "-c", script, "report", dots / "items.csv", *options], env=environment, check=True)

    reference, table = json.loads((dots / "reference.json").read_text()), pd.read_csv(tmp_path / "accuracy_by_bin.csv")
    weighted = reference["pair_weighted"]
    assert ",".join(table) == HEADER
    assert table[["pairs", "answers", "correct"]].to_numpy().tolist() == [
        [row["pairs"], row["scored"], row["correct"]] for row in [reference, *reference["bins"]]
    ]
    assert table.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(weighted["interval"], abs=1e-10)
    assert table["accuracy"].tolist() == pytest.approx([weighted["accuracy"], *weighted["bin_accuracy"]])
    assert "each photo was taken as its own person" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "home").exists()


def test_simulated_answers_are_labelled_on_every_export_and_users_text_stays_text(files, browser):
    name = r"=1+1 <script>alert(1)</script> $\bad{ 50%_&"
    files["predictions"].assign(model=name).to_csv("predictions.csv", index=False)
    files["labels"].replace({"male": "@SUM(A1)"}).to_csv("labels.csv", index=False)
    files["answers"].assign(response_ms=900, simulated="TRUE").to_csv("answers.csv", index=False)
    assert pairlab(f"{REPORT} --audit gender").startswith("SIMULATED ANSWERS")

    out = Path("out").resolve()
    for path in out.rglob("*.csv"):
        table = pd.read_csv(path, dtype=str)
        assert (table.columns[-1], set(table["simulated"])) == ("simulated", {"true"})
        assert not table.stack().str.match("[=@]", na=False).any()
    for sheet in openpyxl.load_workbook(out / "tables.xlsx"):
        assert sheet[1][-1].value == "simulated"
        assert "f" not in {cell.data_type for row in sheet for cell in row}
    assert all("Simulated answers" in path.read_text() for path in out.rglob("*.tex"))
    escaped = r"\textless{}/script\textgreater{} \$\textbackslash{}bad\{ 50\%\_\&"
    assert escaped in (out / "tables" / "regression.tex").read_text()
    assert [len(list(out.rglob(f"*.{suffix}"))) for suffix in ("svg", "pdf", "png")] == [6, 6, 6]
    assert all("SIMULATED ANSWERS" in path.read_text() for path in out.rglob("*.svg"))

    page, fetched = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((out / "report.html").as_uri())
    assert name in page.locator(".finding").inner_text()
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert [url for url in fetched if not url.startswith("data:")] == [page.url]


def test_the_archive_hides_names_and_gives_the_same_numbers(files, no_figures, monkeypatch):
    files["labels"].assign(address="1 Private Road").to_csv("labels.csv", index=False)
    answers = files["answers"]
    answers.assign(worker="A3MTURK" + answers["worker"].astype(str)).to_csv("answers.csv", index=False)
    pairlab(f"{REPORT} --audit gender --margin 7")
    with zipfile.ZipFile("out/replication.zip") as archive:
        archive.extractall("shared")
    monkeypatch.chdir("shared")
    text = "".join(path.read_text() for path in Path().rglob("*.*")).lower()
    assert [word for word in ("face_", "subject-", "a3mturk", "private road") if word in text] == []
    described = pd.read_csv("dictionary.csv").groupby("file")["column"].agg(list).to_dict()
    assert described == {
        path.as_posix(): list(pd.read_csv(path)) for path in Path().rglob("*.csv") if path.name != "dictionary.csv"
    }
    pairlab(next(line for line in Path("README.txt").read_text().splitlines() if line.startswith("pairlab ")))
    assert_same_tables(Path("results"), Path("again/tables"))


@pytest.mark.parametrize("rows", [0, 1])
def test_next_to_no_answers_still_give_a_report(files, rows):
    files["answers"][:rows].to_csv("answers.csv", index=False)
    assert ["no answers to score", "cannot be compared"][rows] in pairlab(REPORT)
    table = pd.read_csv("out/accuracy_by_bin.csv")
    assert (len(table), table["answers"].max(), table["ci_low"].count()) == (48, rows, 0)


def test_a_second_report_leaves_nothing_of_the_first(files, no_figures):
    pairlab(f"{REPORT} --audit gender")
    pairlab(REPORT)
    assert not list(Path("out").rglob("audit*"))


def test_names_typed_in_several_ways_give_the_same_numbers(files, no_figures):
    pairlab(REPORT)
    labels, answers, predictions = (files[name].replace("face", "José", regex=True) for name in files)
    labels.to_csv("labels.csv", index=False)
    answers["worker"] = np.where(answers.index % 2, "w", "W") + answers["worker"].astype(str)
    answers.assign(chosen=answers["chosen"].str.upper()).to_csv("answers.csv", index=False, sep=";")
    predictions.loc[:9, "model"] = "Model."
    predictions.assign(item=predictions["item"].str.normalize("NFD")).to_csv("predictions.csv", index=False)
    pairlab(f"{REPORT}2")
    assert_same_tables(Path("out/tables"), Path("out2/tables"))


def test_an_mturk_batch_gives_the_same_numbers_as_a_clean_file(files, no_figures):
    pairlab(REPORT)
    answers = files["answers"]
    batch = pd.DataFrame(
        {
            "AssignmentId": answers.index,
            "WorkerId": "A" + answers["worker"].astype(str),
            "AssignmentStatus": "Approved",
            "Input.url1": "https://bucket.example/faces/" + answers["left"] + "?v=1",
            "Input.url2": "https://bucket.example/faces/" + answers["right"],
            "Answer.pick": (answers["chosen"] == answers["left"]).map({True: "optionA", False: "optionB"}),
        }
    )
    extra = [batch[:5].assign(AssignmentStatus="Rejected"), batch[5:7].assign(**{"Answer.pick": "Unsure"})]
    extra = [rows.assign(AssignmentId=rows.index + 1000) for rows in extra]
    pd.concat([batch, *extra]).to_csv("answers.csv", index=False)
    with pytest.raises(CommandError, match=r"MTurk batch.*input\.url1"):
        pairlab(REPORT)
    output = pairlab(f"{REPORT}2 --columns Input.url1,Input.url2,Answer.pick --choices optionA,optionB,unsure")
    assert Path("out2/accuracy_by_bin.csv").read_text() == Path("out/accuracy_by_bin.csv").read_text()
    assert "2 with no choice" in output
    assert pd.read_csv("out2/tables/accuracy_by_exclusions.csv")["answers"].tolist() == [900, 905, 300, 300]


ANSWERS, PREDICTIONS = (
    "worker,left,right,chosen,simulated\nw,face_0.jpg,face_2.jpg,,\n",
    "item,prediction\nface_0.jpg,1\n",
)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("answers", ANSWERS + "w,face_0.jpg,who.jpg,who.jpg", "row 3: “who.jpg” under “right” names no one item"),
        ("answers", ANSWERS + "w,face_0.jpg,face_2.jpg,face_4.jpg", "row 3: the choice “face_4.jpg” is neither"),
        ("answers", ANSWERS + ",face_0.jpg,face_2.jpg,left", "row 3: it names no worker"),
        ("answers", ANSWERS + "w,face_0.jpg,face_2.jpg,left,true", "row 3: .* never pool"),
        ("answers", "worker,left,right\n", "no column “chosen”"),
        ("predictions", PREDICTIONS + "face_0.jpg,2", "row 3: “model” already has another prediction"),
        ("predictions", PREDICTIONS + "face_1.jpg,heavy", "row 3: the prediction “heavy” is not a number"),
        ("predictions", "item,prediction,model\nface_0.jpg,1,Humans", "a model cannot be called"),
        ("predictions", "item,prediction\nwho.jpg,1", "no prediction from “model” for any item"),
    ],
)
def test_bad_files_are_refused_by_file_row_and_cause(files, name, text, message):
    Path(f"{name}.csv").write_text(text)
    with pytest.raises(CommandError, match=f"{name}.csv.*{message}"):
        pairlab(REPORT)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group race", "no group column “race”"),
        ("--audit race", "no group column “race”"),
        ("--primary other", "no model “other”"),
        ("--margin nan", "--margin"),
        ("--columns a,b", "three names"),
        ("--audit-pairs answers.csv", "--audit"),
    ],
)
def test_bad_options_are_refused(files, options, message):
    with pytest.raises(CommandError, match=message):
        pairlab(f"{REPORT} {options}")
