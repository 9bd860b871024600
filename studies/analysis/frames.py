"""The tables that an analysis takes in, by name, each with the columns that it must have."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Shape:
    name: str
    required: tuple[str, ...]
    defaults: dict[str, object] = field(default_factory=dict)
    optional: tuple[str, ...] = ()

    def check(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with just this shape's columns, in order. A missing one is a fault in the caller."""
        if missing := [column for column in self.required if column not in frame]:
            raise TypeError(f"The frame of {self.name} lacks the columns {missing}.")
        frame = frame.assign(**{column: value for column, value in self.defaults.items() if column not in frame})
        return frame[[*self.required, *(column for column in self.optional if column in frame), *self.defaults]]

    def empty(self) -> pd.DataFrame:
        return self.check(pd.DataFrame(columns=list(self.required)))


# Indexed by item.
ITEMS = Shape("items", ("person", "value"), {"split": ""})
# An empty `chosen` is no answer. `excluded_by` lists the rules that keep an answer out, separated by spaces.
ANSWERS = Shape(
    "answers", ("worker", "left", "right", "chosen"), {"condition": ""},
    optional=("response_ms", "participant_group", "excluded_by"),
)  # fmt: skip
# In these two, an empty condition stands for every condition. An empty `chosen` is a refusal, or an unreadable reply.
PREDICTIONS = Shape("predictions", ("item", "prediction", "model"), {"condition": ""})
MODEL_ANSWERS = Shape("models' answers", ("model", "left", "right", "chosen"), {"unreadable": False, "condition": ""})
PAIRS = Shape("pairs", ("item_a", "item_b"))
