"""A classifier benchmark as a TOML file, made anew or found again."""

import hashlib
import json
import re
import tomllib
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from studies.classifiers import benchmarks
from studies.config.paths import path_in
from studies.config.study_file import check_keys, check_kind
from studies.datasets import published
from studies.datasets.importing import Progress, fingerprint, import_dataset
from studies.datasets.table import NONE
from studies.datasets.text import decode
from studies.design import holdout
from studies.errors import Refusal
from studies.models import Benchmark, Dataset, Team
from studies.scoring import contestants, files

SETTINGS = {"name": str, "column": str, "split": str, "seed": int}
DATASET = dict.fromkeys(["table", "photos", "format", "name", "basis", "column", "item", "person", "split"], str)
DATASET |= {"skip_bad_photos": bool, "drawn": bool}  # type: ignore[dict-item]


def load(path: Path) -> dict[str, Any]:
    try:
        return _checked({"name": path.stem} | tomllib.loads(re.sub(r"\r\n?", "\n", decode(path.read_bytes()))))
    except (tomllib.TOMLDecodeError, Refusal) as fault:
        raise Refusal(f"{path.name}: {fault}") from fault


def benchmark_for(file: dict[str, Any], folder: Path, progress: Progress) -> Benchmark:
    """The same file, photos and weights give the same benchmark, so running it again resumes it."""
    weights = [files.describe("weights", name, folder).digest for name in _weights(file["models"])]
    sources = [
        (_dataset(options, file["name"], folder, progress), options.get("column") or file["column"])
        for options in file["datasets"]
    ]
    identity = json.dumps([file, weights, [dataset.pk for dataset, _ in sources]], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()
    fields = {key: file[key] for key in ("split", "seed", "mapping") if key in file} | {"fingerprint": digest}
    found = Benchmark.objects.filter(fingerprint=digest).first()
    return found or benchmarks.create(file["name"], sources, file["models"], folder, **fields)


def _weights(models: list[dict[str, Any]]) -> list[str]:
    return [name for model in models for name in contestants.listed(model.get("weights", []))]


def _dataset(options: dict[str, Any], name: str, folder: Path, progress: Progress) -> Dataset:
    options = {key: value for key, value in options.items() if key != "column"}
    table, photos = (path_in(folder, options.pop(key, "")) for key in ("table", "photos"))
    usual: dict[str, Any] = {"name": name, "trait": NONE}
    if collection := options.pop("format", "").lower():
        usual |= {"name": collection, "skip_bad_photos": True}  # Both hold some photos twice.
    with published.table_of(collection, photos or folder) if collection else nullcontext(table) as table:
        assert table
        options, photos = usual | options, photos or (folder if collection else None)
        same = Dataset.objects.filter(saved=True, team=Team.of_command_line(), drawn=options.get("drawn", False))
        found = same.filter(fingerprint=fingerprint(table, photos, **options)).first()
        return found or import_dataset(table, photos=photos, progress=progress, **options)


def _checked(file: dict[str, Any]) -> dict[str, Any]:
    check_keys(file, [*SETTINGS, "leave_out", "classes", "datasets", "models"], "A benchmark file")
    for key in SETTINGS.keys() & file.keys():
        check_kind(key, file[key], SETTINGS[key])
    holdout.shares(file.get("split", holdout.USUAL))
    for section in ("datasets", "models"):
        tables = file.get(section)
        if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise Refusal(f"It needs one or more sections headed [[{section}]].")
    for options in file["datasets"]:
        check_keys(options, DATASET, "[[datasets]]")
        for key, value in options.items():
            check_kind(f"[[datasets]] {key}", value, DATASET[key])
        if bool(options.get("table")) == bool(options.get("format")):
            raise Refusal(f"Each dataset needs either a `table` or a `format` ({' or '.join(published.FORMATS)}).")
        if not (options.get("column") or file.get("column")):
            raise Refusal('Name the categorical column at the top of the file, as in column = "expression".')
    file["models"] = [contestants.checked_options(options) for options in file["models"]]
    classes, leave_out = file.pop("classes", {}), contestants.listed(file.pop("leave_out", []))
    members = [(name, contestants.listed(classes[name])) for name in classes] if isinstance(classes, dict) else []
    labels = [label for _, labels in [*members, ("", leave_out)] for label in labels]
    if not isinstance(classes, dict) or not all(isinstance(label, str) for label in labels):
        raise Refusal('Under [classes], give each class its labels in quotes, as in happy = ["smiling", "laughing"].')
    return file | {"mapping": benchmarks.mapping_of(members, leave_out)}
