import io
import shlex

import pandas as pd
import pytest
from django.core.management import call_command

from studies.reports import figures
from studies.reports.inputs import input_tables
from studies.spreadsheets import write_csv
from tests.analysis.made import simulated


def pairlab(command):
    """Run a command line as printed, and return its output."""
    call_command(*shlex.split(command.removeprefix("pairlab ")), stdout=(output := io.StringIO()))
    return output.getvalue()


def tables_in(folder):
    """The tables of figures. Only a study knows its flow, and the scale names photos."""
    return {
        path.name: pd.read_csv(path)
        for path in sorted(folder.glob("*.csv"))
        if path.stem not in ("flow", "perceived_scale")
    }


def assert_same_tables(first, second):
    first, second = tables_in(first), tables_in(second)
    assert "accuracy_by_bin.csv" in first
    assert list(first) == list(second)
    for name, table in first.items():
        pd.testing.assert_frame_equal(table, second[name], obj=name)


@pytest.fixture
def no_figures(monkeypatch):
    """Figures are most of a report's time."""
    monkeypatch.setattr(figures, "figures_for", lambda results: {})


@pytest.fixture
def files(tmp_path, monkeypatch):
    """labels.csv, answers.csv and predictions.csv of a 300-pair study, in the working folder."""
    monkeypatch.chdir(tmp_path)
    tables = input_tables(simulated())
    for name, table in tables.items():
        write_csv(table, tmp_path / f"{name}.csv")
    return tables
