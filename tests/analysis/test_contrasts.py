from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from studies.analysis.contest import Entry, mark
from studies.analysis.contrasts import choose, possible
from studies.analysis.replies import model_behaviour
from studies.analysis.results import analyse
from studies.errors import Refusal
from tests.analysis.made import by_hand, simulated

VALUES = {"a": 20, "b": 22, "c": 28}
ENTRIES = [Entry(name, condition) for name in ("humans", "net", "big, new") for condition in ("whole", "eyes", "blur")]


def replies(*lines):
    """Each is "left right chosen"; without the last it is a refusal."""
    return pd.DataFrame([[*line.split(), ""][:3] for line in lines], columns=["left", "right", "chosen"]).assign(
        model="vlm"
    )


def test_every_kind_is_a_difference_of_pair_means_on_the_pairs_that_both_sides_answered():
    evidence = simulated(conditions={"whole": 1, "eyes": 2}, models={"net": 1, "old": 2})
    answers = evidence.answers.sample(frac=0.7, random_state=0)
    answers["participant_group"] = np.where(answers["worker"] % 3, "many", "few")
    table = analyse(replace(evidence, answers=answers)).contrasts
    found = table[table["verdict"] != ""].drop_duplicates("kind").set_index("kind")

    value = evidence.items["value"]
    left_higher = value[answers["left"]].to_numpy() > value[answers["right"]].to_numpy()
    answers["right answer"] = (answers["chosen"] == answers["left"]) == left_higher

    def people(condition, *groups):
        rows = answers[
            (answers["condition"] == condition) & answers["participant_group"].isin(groups or ["many", "few"])
        ]
        return rows.groupby(["left", "right"])["right answer"].mean()

    def model(name, condition):
        predicted, pairs = evidence.predicted(condition)[name], people(condition).index
        return pd.Series([1.0 * ((predicted[a] > predicted[b]) == (value[a] > value[b])) for a, b in pairs], pairs)

    expected = {
        "people-model": people("whole") - model("net", "whole"),
        "conditions": people("whole") - people("eyes"),
        "participants": people("whole", "few") - people("whole", "many"),
        "models": model("net", "whole") - model("old", "whole"),
        "interaction": people("whole") - model("net", "whole") - (people("eyes") - model("net", "eyes")),
    }
    assert found["difference"].to_dict() == pytest.approx({kind: each.mean() for kind, each in expected.items()})
    assert found["pairs"].to_dict() == {kind: each.count() for kind, each in expected.items()}
    assert (table["first_value"] - table["second_value"]).tolist() == pytest.approx(table["difference"].tolist())
    assert table["primary"].sum() == 1


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("", "people-model: net, whole"),
        ("People-Model: EYES", "people-model: net, eyes"),
        ("conditions: blur, eyes", "conditions: eyes, blur"),
        ("conditions: eyes, net", "conditions: whole, eyes, net"),
        ("interaction: big, new", "interaction: whole, eyes, big, new"),
        ("participants", "participants: men, women, whole"),
        ("none", "None"),
    ],
)
def test_the_primary_contrast_is_the_first_that_fits(text, chosen):
    assert str(choose(possible(ENTRIES, ["men", "women"]), text)) == chosen


def test_every_contrast_is_found_by_its_own_name_and_no_other_is():
    contrasts = possible(ENTRIES, ["men", "women"])
    assert [choose(contrasts, str(each)) for each in contrasts] == contrasts
    for text, cause in {
        "best": "should start with",
        "conditions: mouth": "no contrast",
        "participants": "needs two",
    }.items():
        with pytest.raises(Refusal, match=cause):
            choose(possible(ENTRIES), text)


@pytest.mark.parametrize(
    ("rule", "pairs", "accuracy"), [("half", 3, 1.75 / 3), ("wrong", 3, 1 / 3), ("left-out", 2, 0.75)]
)
def test_a_refusal_is_scored_by_the_rule_and_always_counted(rule, pairs, accuracy):
    given = replies("a b b", "b a", "a c c", "c a a", "b c", "c b").assign(unreadable=[False] * 5 + [True])
    results = analyse(by_hand(VALUES, ["w1 a b b", "w2 a c c", "w3 b c c"], model_answers=given, refusals=rule))
    overall = results.accuracy.drop_duplicates("contestant")
    assert overall[["pairs", "accuracy"]].to_numpy().ravel() == pytest.approx([3, 1, pairs, accuracy])
    columns = ["replies", "refusals", "unreadable", "accuracy_when_choosing", "order_consistency", "chose_left"]
    assert results.model_behaviour.loc[0, columns].tolist() == [6, 2, 1, 0.75, 0, 0]


def test_a_model_tried_on_a_sample_shrinks_the_comparison_only_if_it_is_the_primary_one():
    evidence = by_hand(VALUES, ["w1 a b b", "w2 a c a"], {"net": VALUES}, model_answers=replies("a b b", "b a b"))
    assert analyse(evidence).accuracy.drop_duplicates("contestant")["pairs"].tolist() == [2, 2, 1]
    contest = mark(replace(evidence, primary_model="vlm"))
    assert (len(contest.pairs), model_behaviour(contest)["order_consistency"][0]) == (1, 1)
