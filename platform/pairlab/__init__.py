"""Pairlab compares a model with people at judging pairs of faces.

`pairs`, `plan` and `compare` do what the commands `pairs`, `plan` and `report` do, on DataFrames or files.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pairlab.api.comparing import Comparison, compare
    from pairlab.api.pairing import pairs
    from pairlab.api.planning import plan
    from studies.errors import Refusal

__all__ = ["Comparison", "Refusal", "compare", "pairs", "plan"]

# Each is imported when it is first used, so that `pairlab --help` need not wait for pandas.
_HOMES = {
    "Comparison": "pairlab.api.comparing",
    "Refusal": "studies.errors",
    "compare": "pairlab.api.comparing",
    "pairs": "pairlab.api.pairing",
    "plan": "pairlab.api.planning",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pairlab' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
