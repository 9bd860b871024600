"""A researcher's own pairs, kept with the dataset for the studies that name them."""

import hashlib
import json
from pathlib import Path

import pandas as pd

from studies.datasets.answers import read_pairs
from studies.datasets.predictions import Names
from studies.errors import Refusal
from studies.models import Dataset, Study
from studies.models.pair_lists import PairList


def keep_list(dataset: Dataset, path: Path) -> str:
    """Check and store a file of pairs. Return the value for a study's `file`, which changes if the pairs do."""
    ids = dict(dataset.photos.values_list("item", "pk"))
    pairs = read_pairs(path, Names("the dataset's usable photos", ids))[["item_a", "item_b"]].to_numpy().tolist()
    if not pairs:
        raise Refusal(f"{path.name} lists no pairs.")
    name = f"{path.name[-200:]} #{hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:12]}"
    PairList.objects.update_or_create(
        dataset=dataset, name=name, defaults={"photo_ids": [(ids[a], ids[b]) for a, b in pairs]}
    )
    return name


def file_name(study: Study) -> str:
    """As the researcher called it, or "" for a study that draws its pairs."""
    return study.file.rpartition(" #")[0]


def listed_pairs(study: Study) -> pd.DataFrame:
    """item_a and item_b of the study's own pairs, less any whose photo has been erased since."""
    kept = PairList.objects.filter(dataset=study.dataset, name=study.file).first()
    if not kept:
        raise Refusal(f"This dataset has no list of pairs called “{study.file}”. Upload it on the Pairs tab.")
    items = dict(study.dataset.photos.values_list("pk", "item"))
    pairs = [(items[a], items[b]) for a, b in kept.photo_ids if a in items and b in items]
    return pd.DataFrame(pairs, columns=["item_a", "item_b"])
