import logging
from pathlib import Path

import pytest

from pairlab.logs import Redacting
from studies.config import study_file
from studies.errors import Refusal
from studies.lifecycle import creating
from tests.factories import launched_study, make_dataset

TEXT = 'name = "Größe und Gewicht"\n[pairs]\nbins = [0, 2.5, 10]\n[task]\nquestion = "Wer ist älter?"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "study.toml").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    file = study_file.load(tmp_path / "study.toml")
    assert (file.name, file.settings["bins"], file.settings["question"]) == (
        "Größe und Gewicht",
        "0,2.5,10",
        "Wer ist älter?",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[pairs]\nper_cel = 3", "Did you mean “per_cell”"),
        ("[pairs]\nquestion = 'x'", r"belongs under \[task\]"),
        ("[pairs]\nper_cell = 2.5", "should be a whole number"),
        ("[pairs]\nper_cell = 0", "greater than or equal to 1"),
        ("[pairs]\nseed = true", "should be a whole number"),
        ("[pairs]\ncrop = 'head'", "Choose from whole, face"),
        ("[pairs]\nbins = '5:1:1'", "HIGH above LOW"),
        ("[quality]\nmax_fast_share = nan", "should be a number"),
        ("[models]\nrecipe = 'default'", r"\[\[models\]\]"),
        ("[[conditions]]\nname = 'a'\nblurr = 2", "Condition 1: There is no setting “blurr”. Did you mean “blur”"),
        ("[[conditions]]\ncrop = 'face'", "Condition 1 name: This is needed"),
        ("[[conditions]]\nname = 'a'\n[[conditions]]\nname = 'A'\ngrey = true", "Two conditions are called"),
        ("[[conditions]]\nname = 'a'\n[[conditions]]\nname = 'b'\ncrop = 'whole'", "show the same thing"),
        ("[conditions]\nname = 'a'", r"\[\[conditions\]\]"),
        ("[dataset]\nmeasurement = 'guessed'", "Choose from measured, self-reported"),
        ("[dataset]\ntable = 3", "text in quotes"),
        ('[dataset]\ntable = "C:\\Users\\labels.csv"', "line 2.*Windows paths"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(Refusal, match=f"study.toml: .*{cause}"):
        study_file.parse(text, "study.toml")


def test_a_downloaded_file_and_a_copy_keep_every_setting(db):
    conditions = [{"name": "plain"}, {"name": "brief", "exposure_ms": 500}]
    study = launched_study(about_you='Your "age"\nHand | left | right', margin=2.5, conditions=conditions)
    uploaded, notes = creating.new_study(study.dataset, text=creating.dump(study))
    assert notes == []
    for other in (uploaded, creating.copy_study(study)):
        assert (other.state, other.settings()) == ("draft", study.settings())
        assert list(other.contestants.values_list("name", "primary")) == [("default", True)]


def test_an_uploaded_file_reads_no_path(db):
    text = f"[dataset]\ntable = '{Path(__file__)}'\n[[models]]\npredictions = '{Path(__file__)}'"
    study, notes = creating.new_study(make_dataset(pictures=None), text=text)
    assert not study.contestants.exists() and "need a file" in notes[0]


@pytest.mark.parametrize(
    "line",
    [
        "Internal Server Error: /t/photo/{0}:1vB:x/trial/3/left",
        "Internal Server Error: /s/abcdefgh-ijklmno/{0}/",
        "GET https://example.org/submissions/?study={0}",
        "Cannot connect to redis://:{0}@redis/0",
        "duplicate key\nDETAIL:  Key (worker_id)=({0}) already exists.",
    ],
)
def test_logs_hold_no_tokens(line):
    assert "s3cret" not in Redacting().format(logging.makeLogRecord({"msg": line.format("s3cret")}))


@pytest.mark.parametrize("identifier", ["A2B3C4D5E6F7G8", "3" + "AB12C" * 5 + "ZZZZ", "5f8d0d55b54764421b7156c3"])
def test_logs_hold_no_marketplace_ids(identifier):
    record = logging.makeLogRecord({"msg": "Study 12 could not pay %s", "args": (identifier,)})
    assert Redacting().format(record) == "Study 12 could not pay [private]"
