from studies.models import Contestant
from studies.scoring import control, worker
from tests.scoring.conftest import predictions_of, study_of


def test_default_recipe_tells_the_age_of_people_it_never_saw(london):
    scores = []
    for seed in range(10):
        study = study_of(london, seed=seed)
        control.start(study)
        worker.work()
        contestant = study.contestants.get()
        assert (contestant.state, contestant.error) == (Contestant.State.DONE, "")
        found = predictions_of(contestant)
        assert len(found) == 200
        scores.append(found["true"].corr(found["predicted"]))

    assert min(scores) >= 0.6
    assert sum(scores) / len(scores) >= 0.75
    assert contestant.provenance["saw_paired_people"] is False
    assert contestant.provenance["weights_sha256"].startswith("e6d1bd7789aa")
