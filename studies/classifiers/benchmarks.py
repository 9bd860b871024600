"""Starting, watching and stopping a classifier benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, Sum

from studies.classifiers import labels
from studies.config.model_entries import RecipeEntry
from studies.config.schema import checked
from studies.datasets.sheets import header_name
from studies.design import holdout
from studies.errors import Refusal
from studies.models import Benchmark, Chunk, Classifier, Dataset, Study
from studies.scoring import abilities, checkpoints, chunks, contestants, crops, features, files

BASELINE = "frozen backbone"
MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Status:
    done: int
    total: int
    finished: bool
    error: str  # set only once nothing is running


def require_enabled() -> None:
    if not settings.PAIRLAB_BENCHMARKS:
        raise Refusal(
            "Classifier benchmarks are turned off. Whoever operates this installation can set "
            "PAIRLAB_BENCHMARKS=true for the site and its workers; docs/training.md says why they are off."
        )


def mapping_of(classes: Sequence[tuple[str, Sequence[str]]], leave_out: Sequence[str]) -> dict[str, str]:
    """The class of each label, spelled as datasets keep their labels. It is "" for one to leave out."""
    mapping: dict[str, str] = {}
    if leave_out and not classes:
        raise Refusal("To leave labels out, also list the classes to keep.")
    for name, members in [*classes, ("", leave_out)]:
        for label in filter(None, map(header_name, members)):
            if mapping.setdefault(label, name.strip()) != name.strip():
                raise Refusal(f"The label “{label}” is listed twice.")
    return mapping


@transaction.atomic
def create(
    name: str, sources: Sequence[tuple[Dataset, str]], models: Sequence[dict[str, Any]], folder: Path, **fields: Any
) -> Benchmark:
    """`sources` are datasets with the column to classify. The models' paths are relative to `folder`."""
    require_enabled()
    benchmark = Benchmark(
        dataset=sources[0][0],
        name=name[:200],
        sources=[{"id": one.pk, "name": one.name, "column": header_name(column)} for one, column in sources],
        drawn=any(dataset.drawn for dataset, _ in sources),
        **{"split": holdout.USUAL} | fields,
    )
    if len({dataset.drawn for dataset, _ in sources}) > 1:
        raise Refusal("Drawn faces cannot be merged with photos of people.")
    if not 0 <= benchmark.seed <= MAX_SEED:
        raise Refusal(f"The seed must be from 0 to {MAX_SEED:,}.")
    holdout.shares(benchmark.split)
    benchmark.save()
    benchmark.counts = labels.rows_of(benchmark)[1]
    benchmark.save()
    entered = [_enter(benchmark, options, folder) for options in models]
    if not entered:
        raise Refusal("A benchmark needs at least one model.")
    if all(contestants.is_trained(classifier) for classifier in entered):
        _enter(benchmark, {"name": BASELINE, "recipe": "default", "crop": entered[0].crop}, folder)
    return benchmark


@transaction.atomic
def start(benchmark: Benchmark) -> None:
    """Queue each model that is neither tested nor under way."""
    require_enabled()
    Benchmark.objects.select_for_update(no_key=True).get(pk=benchmark.pk)
    rows, _ = labels.rows_of(benchmark)
    for classifier in benchmark.classifiers.filter(totals__isnull=True).exclude(chunks__state=Chunk.State.OPEN):
        classifier.chunks.all().delete()
        fields: dict[str, Any] = {"classifier": classifier, "crop": classifier.crop}
        for dataset in labels.datasets_of(benchmark):
            crops.request(dataset, classifier.crop)
            features.request(classifier, set(rows.loc[rows["dataset"] == dataset.pk, "digest"]), dataset, **fields)
        size = int((rows["part"] == "training").sum()) * contestants.epochs_of(classifier)
        fields |= {"dataset": benchmark.dataset, "size": size}
        Chunk.objects.create(kind=Chunk.Kind.CLASSIFY, **fields)
    chunks.wake()


def status(benchmark: Benchmark) -> Status:
    """Progress counts a photo once for each crop, backbone and epoch."""
    own, ids = _chunks(benchmark), [source["id"] for source in benchmark.sources]
    work = own | Chunk.objects.filter(kind=Chunk.Kind.CROP, dataset__in=ids, crop__in=own.values("crop"))
    total = work.aggregate(total=Sum("size", default=0))["total"]
    finished = not benchmark.classifiers.filter(totals__isnull=True).exists()
    errors = dict(own.filter(state=Chunk.State.FAILED).values_list("classifier__name", "error"))
    running = own.filter(state=Chunk.State.OPEN).exists()
    error = abilities.shortfall(work) if running else " ".join(f"{name}: {error}" for name, error in errors.items())
    return Status(total - chunks.photos_left(work), total, finished, error)


def stop(benchmark: Benchmark) -> None:
    _chunks(benchmark).filter(state=Chunk.State.OPEN).update(state=Chunk.State.FAILED, error="It was stopped.")
    checkpoints.forget_ended()


def delete(benchmark: Benchmark) -> None:
    benchmark.delete()
    checkpoints.forget_ended()


def _chunks(benchmark: Benchmark) -> QuerySet[Chunk]:
    return Chunk.objects.filter(classifier__benchmark=benchmark)


def _enter(benchmark: Benchmark, options: dict[str, Any], folder: Path) -> Classifier:
    classifier = Classifier(benchmark=benchmark)
    entry = checked(RecipeEntry, options, "The model's")
    supplied = contestants.configure(classifier, entry, folder)
    classifier.crop = classifier.crop or Study.Crop.WHOLE
    contestants.check_recipe(classifier, supplied)
    contestants.give_name(classifier, entry.name or classifier.recipe, benchmark.classifiers.all())
    classifier.save()
    for file in supplied:
        files.store(file, folder)
    contestants.attach(supplied, classifier)
    return classifier
