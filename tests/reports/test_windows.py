"""What the `pairlab` command does where Python says that it is on Windows."""

import os
import subprocess
import sys

import pytest

# Libraries are imported first, since they would look for Windows' own modules.
AS_IF_ON_WINDOWS = """
import sys, studies.management.commands.pairs
from pairlab.cli import main
sys.platform = "win32"
main()
"""


def piped(folder, *words):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-c", AS_IF_ON_WINDOWS, *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(("table", "said"), [("表.csv", "to ペア.csv"), ("無.csv", "無.csv: there is no")])
def test_piped_output_keeps_every_letter(tmp_path, table, said):
    (tmp_path / "表.csv").write_text("item,bmi\na,20\nb,21\n")
    done = piped(tmp_path, "pairs", table, "--bins", "0,2", "--per-cell", "1", "--folds", "1", "--out", "ペア.csv")
    assert said in done.stdout + done.stderr


def test_the_sites_commands_point_to_wsl(tmp_path):
    done = piped(tmp_path, "doctor")
    assert done.returncode == 1
    assert "inside WSL" in done.stderr
    assert "Traceback" not in done.stderr
