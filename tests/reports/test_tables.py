from dataclasses import replace

from studies.analysis.results import analyse
from studies.reports.context import Context
from studies.reports.tables import typeset_tables
from tests.analysis.made import simulated, with_models


def test_a_model_is_typeset_the_same_alone_and_among_others():
    evidence = simulated()
    evidence = replace(evidence, answers=evidence.answers[:800], excluded=evidence.answers[800:])
    predictions = with_models(evidence, oracle=evidence.items["value"]).predictions

    def tables(models):
        entered = replace(evidence, predictions=predictions[predictions["model"].isin(models)])
        return typeset_tables(analyse(entered), Context(""))

    together = tables(["model", "oracle"])
    for model in ("model", "oracle"):
        alone = tables([model])
        for name in ("by_category", "by_bin", "by_cell", "by_mean_value", "by_ratio"):
            among = [rows for heading, rows in together[name].sections if heading.startswith(model)]
            assert among == [rows for _, rows in alone[name].sections]
    _, (overall, *_) = together["by_category"].sections[1]
    assert (overall[0], overall[2], overall[4][:5]) == ("all", "800", "100.0")
