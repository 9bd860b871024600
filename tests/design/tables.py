import numpy as np
import pandas as pd


def made_up_items(people, seed=0, *, groups=("female", "male"), photos=2, decimals=1, split="test"):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), photos)
    return pd.DataFrame(
        {
            "item": [f"img_{index}" for index in range(len(person))],
            "person": [f"p{each}" for each in person],
            "value": rng.lognormal(3.45, 0.24, len(person)).round(decimals),
            "group": np.array(groups)[person % len(groups)],
            "split": split,
        }
    )
