"""The feature cache, by photo content and backbone."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from numpy.typing import NDArray

from inference import recipes
from inference.registry import trainable
from studies.design.conditions import Picture
from studies.errors import Refusal
from studies.models import Chunk, Contestant, Dataset, Entrant, Feature, FeatureSource, ModelFile, Photo, picture_name
from studies.scoring import chunks, files

if TYPE_CHECKING:
    from inference.extraction import Extractor

VECTOR = np.dtype("<f4")


@dataclass(frozen=True)
class Part:
    """One backbone of a contestant's recipe. Equal parts share a loaded network."""

    backbone: recipes.Backbone
    precision: str
    weights_digest: str
    weights: ModelFile | None = field(compare=False)

    def key(self, crop: str) -> str:
        identity = (self.backbone.name, self.backbone.entry.revision, self.weights_digest, self.precision, crop)
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]

    def cached(self, datasets: Sequence[Dataset], crop: str) -> QuerySet[Feature]:
        digests = Photo.objects.filter(dataset__in=datasets).values("digest")
        return Feature.objects.filter(key=self.key(crop), digest__in=digests)


@dataclass(frozen=True)
class Matrix:
    rows: NDArray[np.float32]
    complete: NDArray[np.bool_]
    widths: list[int]
    sources: list[list[FeatureSource]]  # for each backbone

    @property
    def hashes(self) -> list[str]:
        return [sources[0].weights_sha256 for sources in self.sources]

    def facts(self) -> dict[str, str]:
        sources = [source for sources in self.sources for source in sources]
        libraries = [name for source in sources for name in source.versions.split(", ")]
        libraries += [f"{name} {version(name)}" for name in ("numpy", "scipy", "pairlab")]
        return {
            "weights_sha256": ", ".join(self.hashes),
            "precision": distinct(source.precision for source in sources),
            "device": distinct(source.device for source in sources),
            "versions": distinct(libraries),
        }


def distinct(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def backbones_of(model: Entrant) -> list[recipes.Backbone]:
    if trainable(model.recipe) or (isinstance(model, Contestant) and (model.is_brought or model.is_asked)):
        return []
    return recipes.parse(model.recipe)


def parts_of(model: Entrant) -> list[Part]:
    supplied = iter(model.files.filter(role=ModelFile.Role.WEIGHTS))
    parts = []
    for backbone in backbones_of(model):
        weights = next(supplied) if backbone.entry.needs_weights else None
        parts.append(Part(backbone, model.precision, weights.digest if weights else "", weights))
    return parts


def request(model: Entrant, digests: set[str], dataset: Dataset, crop: str, **owner: Any) -> None:
    """Have the workers compute what the cache lacks."""
    for place, part in enumerate(parts_of(model)):
        missing = digests - set(part.cached([dataset], crop).values_list("digest", flat=True))
        chunks.add(sorted(missing), kind=Chunk.Kind.FEATURES, backbone=place, dataset=dataset, crop=crop, **owner)


@lru_cache(maxsize=2)
def extractor_for(part: Part) -> "Extractor":
    from inference.extraction import Extractor  # Only workers have torch.

    with files.local_copy(part.weights) if part.weights else nullcontext() as path:
        return Extractor(part.backbone, path, part.precision)


def run_chunk(chunk: Chunk) -> None:
    model = chunk.contestant or chunk.classifier
    assert model
    part = parts_of(model)[chunk.backbone]
    key = part.key(chunk.crop)
    # Another study may have got to these photos first.
    cached = set(Feature.objects.filter(key=key, digest__in=chunk.digests).values_list("digest", flat=True))
    rows = []
    if wanted := [digest for digest in chunk.digests if digest not in cached]:
        extractor, picture = extractor_for(part), Picture.named(chunk.crop)
        vectors = extractor.extract(
            wanted,
            lambda digest: files.read(picture_name(chunk.dataset_id, digest, chunk.crop)),
            picture.crop,
            picture.inverted,
        )
        source, _ = FeatureSource.objects.get_or_create(**extractor.provenance)
        rows = [
            Feature(key=key, digest=digest, source=source, vector=vector.astype(VECTOR).tobytes())
            for digest, vector in vectors.items()
        ]
    with transaction.atomic():
        if chunks.finish(chunk):
            Feature.objects.bulk_create(rows, ignore_conflicts=True)


def read_matrix(model: Entrant, datasets: Sequence[Dataset], crop: str, digests: Sequence[str]) -> Matrix:
    """The joined features of `digests`, streamed into one array so that memory holds them once."""
    stored = [part.cached(datasets, crop) for part in parts_of(model)]
    firsts = [features.values_list("vector", flat=True)[:1] for features in stored]
    if not all(firsts):
        raise Refusal("None of the dataset's photos can be decoded. Import it again.")
    widths = [len(first[0]) // VECTOR.itemsize for first in firsts]
    places: dict[str, list[int]] = {}
    for place, digest in enumerate(digests):
        places.setdefault(digest, []).append(place)

    rows, filled = np.zeros((len(digests), sum(widths)), np.float32), np.zeros(len(digests), int)
    sources = []
    for features, block in zip(stored, np.split(rows, np.cumsum(widths)[:-1], axis=1), strict=True):
        sources.append(_sources(features))
        for digest, vector in features.values_list("digest", "vector").iterator(500):
            for place in places.get(digest, []):
                block[place] = np.frombuffer(vector, VECTOR)
                filled[place] += 1
    return Matrix(rows, filled == len(stored), widths, sources)


def _sources(features: QuerySet[Feature]) -> list[FeatureSource]:
    sources = list(FeatureSource.objects.filter(pk__in=features.values("source")).order_by("pk"))
    if len({source.weights_sha256 for source in sources}) > 1:
        features.delete()
        raise Refusal(
            "These photos' features came from different versions of one backbone's weights, and have been "
            "discarded. Give every worker the same download, then score again."
        )
    return sources
