from pathlib import Path

from studies.config import study_file
from studies.lifecycle import creating
from studies.scoring.contestants import options_of
from tests.factories import make_dataset

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "visualbmi" / "study.toml"


def test_the_example_enters_the_papers_models_in_its_design(db, tmp_path):
    (tmp_path / "vgg_face_dag.pth").write_bytes(b"Only a worker opens it.")
    file = study_file.load(EXAMPLE)
    study = creating.create_study(file, make_dataset(people=5, pictures=None), tmp_path)

    assert (study.bins, study.per_cell, study.answers_per_pair) == ("0.5:15.5:1", 20, 3)
    assert [options_of(contestant) for contestant in study.contestants.all()] == file.models
