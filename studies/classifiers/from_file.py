"""The benchmark that a file stands for, made anew or found again."""

import hashlib
import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from studies.classifiers import benchmarks
from studies.config.benchmark_file import BenchmarkFile
from studies.config.dataset_entries import BenchmarkSource
from studies.config.paths import path_in
from studies.datasets import published
from studies.datasets.importing import Progress, fingerprint, import_dataset
from studies.datasets.table import NONE
from studies.models import Benchmark, Dataset, Team
from studies.scoring import files


def benchmark_for(file: BenchmarkFile, folder: Path, progress: Progress) -> Benchmark:
    """The same file, photos and weights give the same benchmark, so running it again resumes it."""
    mapping = benchmarks.mapping_of(list(file.classes.items()), file.leave_out)
    weights = [files.describe("weights", name, folder).digest for model in file.models for name in model.weights]
    sources = [
        (_dataset(source, file.name, folder, progress), source.column or file.column) for source in file.datasets
    ]
    settings = file.model_dump(exclude_unset=True, exclude={"classes", "leave_out"}) | {"mapping": mapping}
    identity = json.dumps([settings, weights, [dataset.pk for dataset, _ in sources]], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()
    if found := Benchmark.objects.filter(fingerprint=digest).first():
        return found
    fields = {"split": file.split, "seed": file.seed, "mapping": mapping, "fingerprint": digest}
    return benchmarks.create(file.name, sources, [model.given() for model in file.models], folder, **fields)


def _dataset(source: BenchmarkSource, name: str, folder: Path, progress: Progress) -> Dataset:
    options = source.model_dump(exclude_unset=True, exclude={"column"})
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
