import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.datasets.answers import read_answers, read_model_answers, read_pairs
from studies.datasets.names import Names
from studies.datasets.predictions import read_predictions
from studies.errors import Refusal

NAMES = Names("t.csv", ["faces/001.jpg", "faces/002.jpg", "faces/003.jpg"])
ONE, TWO, THREE = sorted(NAMES.items)


@pytest.fixture
def write(tmp_path):
    def write(text, name="a.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


def rows(answers, *more):
    return answers.kept[["worker", "left", "right", "chosen", *more]].to_numpy().tolist()


@pytest.mark.parametrize(
    "name", ["001.jpg", "1", "001", "img/001.JPG", "C:\\lab\\faces\\001.png", "https://x.example/a%20b/001.jpg?v=2"]
)
def test_an_item_is_found_however_it_is_named(name):
    assert NAMES.find(name) == ONE


@pytest.mark.parametrize(
    ("items", "found"),
    [
        (["a/1.jpg", "b/1.jpg"], {"1.jpg": None, "x/B/1.jpg": "b/1.jpg"}),
        (["7.jpg", "07.jpg"], {"07": "07.jpg", "007": None}),
        (["a.jpg", "a.png"], {"img/A.png": "a.png", "a": None}),
        (["test/1.jpg", "train/2.jpg"], {"train/1.jpg": None}),
        (["test/1.jpg"], {"set/test/1.jpg": "test/1.jpg", "set/train/1.jpg": None}),
        (["1.jpg"], {"whole/1.jpg": "1.jpg", "blurred/1.jpg": "1.jpg"}),
    ],
)
def test_no_name_is_given_another_photo(items, found):
    assert Names("t.csv", items).find_all(found) == found


@given(st.sets(st.from_regex(r"([ab]/){0,2}0?[12aA](\.jpg|\.png)?", fullmatch=True), min_size=1))
def test_an_item_always_finds_itself(items):
    assert Names("t.csv", items).find_all(items) == {item: item for item in items}


def test_toloka_work_that_was_rejected_is_set_aside(write):
    header = "INPUT:l\tINPUT:r\tOUTPUT:pick\tASSIGNMENT:assignment_id\tASSIGNMENT:worker_id\tASSIGNMENT:status\n"
    pool = write(
        header + "1\t2\tLEFT\tx\tann\tAPPROVED\n1\t3\tRIGHT\tx\tann\tAPPROVED\n\n1\t2\tLEFT\ty\tbo\tREJECTED\n"
    )
    with pytest.raises(Refusal, match=r"Toloka pool.*input:l, input:r, output:pick"):
        read_answers(pool, NAMES)
    answers = read_answers(pool, NAMES, [["INPUT:l", "INPUT:r", "OUTPUT:pick"]])
    assert rows(answers) == [["ann", ONE, TWO, ONE], ["ann", ONE, THREE, THREE]]
    assert answers.rejected["worker"].tolist() == ["bo"]


@pytest.mark.parametrize("step", [1, -1])
def test_two_downloads_joined_count_once_and_the_settled_status_holds(write, step):
    header = "AssignmentId,WorkerId,AssignmentStatus,left,right,chosen\n"
    early = header + "x,ann,Submitted,1,2,left\ny,bo,Submitted,1,2,left\nz,cy,Rejected,1,2,left\n"
    late = header + "x,ann,Approved,1,2,left\ny,bo,Rejected,1,2,left\nz,cy,Approved,1,2,left\n"
    answers = read_answers(write("".join([early, late][::step])), NAMES)
    assert (answers.kept["worker"].tolist(), answers.rejected["worker"].tolist()) == (["ann", "cy"], ["bo"])
    assert answers.notes == ["Counted once, since two downloads were joined: 3 repeated rows."]


def test_an_answer_given_twice_is_kept_twice(write):
    assert len(read_answers(write("worker,left,right,chosen\nw,1,2,left\nw,1,2,left\n"), NAMES).kept) == 2


JSPSYCH = [
    {"trial_type": "survey", "trial_index": 0, "stimulus": "<p>Hand?</p>", "response": {"Q0": "x"}, "hand": "Left"},
    {"trial_type": "keys", "trial_index": 1, "stimulus": '<img src="i/001.jpg"><img src="i/002.jpg">', "response": 1},
    {"trial_type": "keys", "trial_index": 2, "stimulus": ["i/003.jpg", "i/001.jpg"], "response": None},
]


def test_a_folder_of_jspsych_files_has_one_participant_in_each(write, tmp_path):
    ann, bo = ([row | {"rt": ms} for row in JSPSYCH] for ms in (800, 900))
    write(pd.DataFrame(ann).to_csv(index=False), "data/ann.csv")
    write(json.dumps(bo), "data/bo.json")
    write(json.dumps(bo), "data/bo2.json")
    write("trial_type,response\nconsent,0\n", "data/left early.csv")
    write("", "data/crashed.csv")
    answers = read_answers(tmp_path / "data", NAMES, [["stimulus", "stimulus", "response"]], ["0", "1"], keep=["Hand"])
    assert rows(answers, "response_ms", "hand") == [
        ["ann.csv", ONE, TWO, TWO, 800, "left"],
        ["ann.csv", THREE, ONE, "", 800, "left"],
        ["bo.json", ONE, TWO, TWO, 900, "left"],
        ["bo.json", THREE, ONE, "", 900, "left"],
    ]
    assert [note.split(": ")[-1] for note in answers.notes[1:3] + answers.notes[4:]] == [
        "2 files.",
        "1 file.",
        "2 rows.",
    ]


def test_psychopy_files_name_their_participant_and_a_fault_names_its_file(write, tmp_path):
    header = "\ufeffl,r,key.keys,key.rt,participant,\n"
    write(header + ",,space,2.0,07,\nimg\\001.jpg,img\\002.jpg,['f'],[0.5],07,\n2,3,None,,07,\n", "data/07_a.csv")
    write("log text", "data/07_a.log")
    options = ([["l", "r", "key.keys"]], ["f", "j"])
    answers = read_answers(tmp_path / "data", NAMES, *options)
    assert rows(answers) == [["07", ONE, TWO, ONE], ["07", TWO, THREE, ""]]
    assert answers.kept["response_ms"][0] == 500
    write(header + "1,9,f,0.4,08,\n", "data/08_a.csv")
    with pytest.raises(Refusal, match=r"08_a.csv, row 2: “9” under “r” names no one item"):
        read_answers(tmp_path / "data", NAMES, *options)


def test_only_an_empty_cell_names_no_condition_or_worker(write):
    path = write("worker,left,right,chosen,condition,diet\nNA,1,2,1,NA,None\nNA,1,3,1,null,\n")
    found = read_answers(path, NAMES, keep=["diet"]).kept[["worker", "condition", "diet"]]
    assert found.to_numpy().tolist() == [["na", "NA", "none"], ["na", "null", "none"]]


def test_any_column_can_name_the_worker(write):
    path = write("left,right,chosen,performer\n1,2,2,p\n")
    with pytest.raises(Refusal, match="--worker"):
        read_answers(path, NAMES)
    assert rows(read_answers(path, NAMES, worker="Performer")) == [["p", ONE, TWO, TWO]]


def test_a_frame_reads_as_its_file_does(write):
    frame = pd.DataFrame(
        {"Worker": [1, 1, 2], "left": [1, 2, 3], "right": [2, 3, 1], "chosen": [2, None, 3], "condition": [*"AaA"]}
    )
    answers = read_answers(frame.set_index("Worker"), NAMES)
    assert rows(answers, "condition") == [
        ["1", ONE, TWO, TWO, "A"],
        ["1", TWO, THREE, "", "A"],
        ["2", THREE, ONE, THREE, "A"],
    ]
    pd.testing.assert_frame_equal(answers.kept, read_answers(write(frame.to_csv(index=False)), NAMES).kept)


def test_a_models_answers_may_be_items_sides_letters_or_refusals(write):
    path = write("model,condition,left,right,chosen\nm,WHOLE,1,2,B\nm,whole,2,1,left\nm,whole,1,3,3\nm,whole,3,1,\n")
    answers = read_model_answers(path, NAMES, conditions=["Whole"])
    assert (answers["chosen"].tolist(), set(answers["condition"])) == ([TWO, TWO, THREE, ""], {"Whole"})
    with pytest.raises(Refusal, match="row 2: there is no condition “WHOLE”"):
        read_model_answers(path, NAMES, conditions=["blurred"])
    with pytest.raises(Refusal, match="row 3: “model” already has another answer"):
        read_model_answers(write("left,right,chosen\n1,2,1\n1,2,2\n"), NAMES)


def test_predictions_are_by_condition_unless_a_model_names_none(write):
    text = "item,model,condition,prediction\nx,b,,0\n,,,kg/m²\nTotal,,,63\n"
    text += "1,a,Whole,20\n1,a,blurred,21\nimg/001.jpg,b,,22\n"
    found = read_predictions(write(text), NAMES)
    assert (found.models, found.conditions, found.strangers) == (["b", "a"], ["Whole", "blurred"], 3)
    assert found.wide("whole").to_dict("index") == {ONE: {"b": 22, "a": 20}}


@pytest.mark.parametrize(
    ("text", "cause"), [("1,001.jpg", "row 3: .* is paired with itself"), ("2,1", "row 3: .* already listed in row 2")]
)
def test_own_pairs_are_distinct(write, text, cause):
    assert read_pairs(write("left,right\n1,2\n"), NAMES).to_dict("index") == {2: {"item_a": ONE, "item_b": TWO}}
    with pytest.raises(Refusal, match=cause):
        read_pairs(write(f"item_a,item_b\n1,2\n{text}\n"), NAMES)
