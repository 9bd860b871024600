import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest
from fontTools.ttLib import TTFont
from matplotlib.font_manager import findfont

import pairlab
from pairlab.api.options import TableOptions
from studies.datasets.columns import Columns
from studies.reports.drawing import fonts_for
from studies.reports.inputs import input_tables
from tests.analysis.made import simulated
from tests.reports import conftest

BINS = "0.5:15.5:3"


@pytest.fixture(scope="module")
def study():
    return input_tables(simulated(conditions={"whole": 1, "中顔面": 3}))


def compare(tables, **options):
    given = {name: options.pop(name, tables[name]) for name in ("labels", "answers", "predictions")}
    return pairlab.compare(**given, bins=BINS, **options)


def test_importing_pairlab_imports_nothing_heavy_and_every_table_option_is_typed():
    subprocess.run([sys.executable, "-c", "import sys, pairlab; assert 'numpy' not in sys.modules"], check=True)
    assert list(TableOptions.__annotations__) == [field.name for field in fields(Columns)]


def test_frames_give_what_the_command_writes_and_conditions_never_pool(study, tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    for name, table in study.items():
        table.to_csv(f"{name}.csv", index=False)
    options = f"--bins {BINS} --primary-contrast conditions --out out"
    printed = conftest.pairlab(f"report labels.csv --answers answers.csv --predictions predictions.csv {options}")
    found = compare(study, primary_contrast="conditions")
    assert printed.startswith(f"{found}\n") and printed.startswith("People do better in “whole” than in “中顔面”.")
    for name, table in {"accuracy_by_bin": found.accuracy, "contrasts": found.contrasts}.items():
        pd.testing.assert_frame_equal(pd.read_csv(f"out/{name}.csv"), table.replace("", None), check_dtype=False)
    assert ",".join(found.contrasts).startswith(
        "kind,first,second,category,bin_low,bin_high,pairs,difference,ci_low,ci_high,p,"
    )
    assert list(pd.read_csv("out/tables/perceived_scale.csv")) == ["item", "score", "condition"]

    whole = {name: study[name].query("condition == 'whole'") for name in ("answers", "predictions")}
    together = found.accuracy.query("condition == 'whole'").drop(columns="condition").reset_index(drop=True)
    pd.testing.assert_frame_equal(compare(study, **whole).accuracy, together)


def test_a_report_on_few_participants_cautions_against_the_intervals_of_its_bins(study, no_figures):
    answers = study["answers"]
    three = answers.assign(worker=answers.groupby("condition").cumcount() % 3)
    assert "With only 3 participants in a condition" in compare(study, answers=three)._repr_html_()
    assert "With only" not in compare(study)._repr_html_()


def test_a_notebook_gets_the_report_and_figures_find_a_font_for_japanese(study):
    assert "data:image/svg+xml" in compare(study, predictions=None)._repr_html_()
    drawn = {
        code for name in fonts_for(frozenset("中顔面é")) for code in TTFont(findfont(name), fontNumber=0).getBestCmap()
    }
    assert set(map(ord, "中顔面é")) <= drawn


def test_a_model_that_was_not_run_for_each_condition_is_marked_and_unknown_conditions_are_refused(study):
    once = study["predictions"].query("condition == 'whole'").drop(columns="condition")
    summary = str(compare(study, predictions=once))
    assert "the model (not run for each condition)" in summary.lower() and "costs people" not in summary
    with pytest.raises(pairlab.Refusal, match="people’s answers name none"):
        compare(study, answers=study["answers"].drop(columns="condition"))


def test_a_model_that_always_says_one_side_leads_with_that(study):
    pairs = study["answers"].query("condition == 'whole'").drop_duplicates(["left", "right"])[:24]
    orders = pd.concat([pairs, pairs.rename(columns={"left": "right", "right": "left"})])[["left", "right"]]
    found = compare(study, answers=pairs, predictions=None, model_answers=orders.assign(model="smol", chosen="B"))
    assert str(found).startswith("The model “smol” hardly judged the photos: it took the photo on the right in 48 of")
    assert found.tables["model_behaviour"].loc[0, ["order_consistency", "chose_left"]].tolist() == [0, 0]


def test_a_wide_interval_is_too_little_data_and_exclusions_that_matter_are_said_first(study):
    answers, predictions = (study[name].query("condition == 'whole'") for name in ("answers", "predictions"))
    assert str(compare(study, answers=answers[::15], predictions=predictions)).startswith(
        "There is too little data to tell"
    )
    wrong = answers.assign(worker=answers["worker"] + 100, chosen=answers["left"], excluded_by="one-sided")
    summary = str(compare(study, answers=answers, predictions=predictions, excluded_answers=wrong)).splitlines()
    assert summary[2].startswith(
        "The exclusions change the verdict. With the excluded answers added back, the model is better"
    )


def test_no_file_of_the_researchers_is_replaced_or_deleted(study, tmp_path, no_figures):
    theirs = [tmp_path / "tables" / "audit.csv", tmp_path / "contrasts.csv", tmp_path / "pairs.csv"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    found = compare(study, predictions=None)
    with pytest.raises(pairlab.Refusal, match=r"contrasts\.csv"):
        found.write(tmp_path)
    with pytest.raises(pairlab.Refusal, match=r"pairs\.csv"):
        pairlab.pairs(study["labels"], bins=BINS, out=tmp_path / "pairs.csv")
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"] * 3
    theirs.pop(1).unlink()
    found.write(str(tmp_path))
    assert list(map(Path.read_text, theirs)) == ["mine"] * 2
