"""Time photo files to predictions, beside the plain script.

    python benchmarks/score.py            4,206 photos, a set of 12-megapixel ones, and accuracy on London
    python benchmarks/score.py --quick    the same on a twentieth of the photos
    python benchmarks/score.py --scale    Pairlab alone on 4,206 and 42,060 photos: time and peak memory

Pairlab runs as a worker does, through the database, the store and the feature cache. Both sides load their
weights from disk inside the timing; Python's imports and the making of the photos are outside it. --quick
leaves loading out too, on both sides, as it would swamp so few photos.
"""

# ruff: noqa: E402
import argparse
import hashlib
import io
import json
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path

HOME = tempfile.TemporaryDirectory(prefix="pairlab-benchmark-")
os.environ.update(PAIRLAB_HOME=HOME.name, DJANGO_SETTINGS_MODULE="pairlab.settings")
os.environ.update(PAIRLAB_DATABASE_URL="", PAIRLAB_REDIS_URL="")

import django

django.setup()

import numpy as np
import pandas as pd
import safetensors.torch
import torch
import torchvision
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from PIL import Image, ImageEnhance
from sklearn.svm import SVR
from torchvision import transforms

from inference import head, weights
from inference.backbones.vgg_net import MEAN, STD
from inference.extraction import Extractor
from inference.hardware import detect
from inference.recipes import Backbone
from inference.registry import CLIP, VGG_NET
from studies.design.bins import Bins
from studies.design.folds import assign_folds
from studies.design.pairs import build_pairs
from studies.models import Allocation, Dataset, Feature, Photo, Study, picture_name
from studies.rehearsal.faces import draw_dataset
from studies.scoring import contestants, control, features, worker

PAPER_PHOTOS, PAPER_TEST_SHARE = 4206, 838 / 4206
LONDON = Path(__file__).resolve().parents[2] / "shared" / "data" / "london"
SEEDS = range(10)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class PlainPhotos(torch.utils.data.Dataset):
    transform = transforms.Compose(
        [transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    )

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


@cache
def plain_network() -> torch.nn.Module:
    with torch.device("meta"):
        vgg = torchvision.models.vgg16()
    vgg.classifier = vgg.classifier[:2]
    stored = safetensors.torch.load_file(weights.download(*VGG_NET))
    state = {name: tensor for name, tensor in stored.items() if name.startswith("features")}
    state["classifier.0.weight"] = stored["pre_logits.fc1.weight"].flatten(1)
    state["classifier.0.bias"] = stored["pre_logits.fc1.bias"]
    vgg.load_state_dict(state, assign=True)
    return vgg.eval().to(DEVICE)


def plain_features(paths: list[Path]) -> np.ndarray:
    # Pairlab's own settings for a GPU must not hold the plain script back.
    torch.backends.cudnn.allow_tf32 = True
    on_gpu = DEVICE == "cuda"
    loader = torch.utils.data.DataLoader(
        PlainPhotos(paths), 64 if on_gpu else 16, num_workers=min(8, os.cpu_count() or 1), pin_memory=on_gpu
    )
    with torch.inference_mode():
        return torch.cat([plain_network()(batch.to(DEVICE)).cpu() for batch in loader]).numpy()


def plain_script(dataset: Dataset) -> None:
    photos = pd.DataFrame(dataset.photos.values())
    x = plain_features([Path(default_storage.path(picture_name(dataset.pk, d))) for d in photos["digest"]])
    train = (photos["split"] == "train").to_numpy()
    SVR().fit(x[train], photos["value"][train]).predict(x[~train])


def pairlab(dataset: Dataset, recipe: str, seed: int = 0, split: str = "across-people") -> pd.Series:
    """Predictions by item, from a new study."""
    study = Study.objects.create(name="Benchmark", dataset=dataset, seed=seed, split=split)
    items = pd.DataFrame(dataset.photos.values()).assign(group="")
    folds = zip(items["id"], assign_folds(items, seed=seed, split=split), strict=True)
    Allocation.objects.bulk_create(Allocation(study=study, photo_id=pk, fold=fold) for pk, fold in folds)
    contestant = contestants.add_contestant(study, {"recipe": recipe}, Path())
    control.start(study)
    worker.work()
    if not (status := control.status(study)).finished:
        raise SystemExit(status.error)
    return pd.Series(dict(contestant.predictions.values_list("photo__item", "value")))


def store(rows: pd.DataFrame, picture: Callable[[int], bytes]) -> Dataset:
    """Put the files in the store as they are, so that the workers do all of the decoding."""
    dataset = Dataset.objects.create(name="Benchmark")

    def save(index: int) -> str:
        digest = hashlib.sha256(data := picture(index)).hexdigest()
        default_storage.save(picture_name(dataset.pk, digest), ContentFile(data))
        return digest

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = rows.assign(digest=list(pool.map(save, range(len(rows)))))
    assert rows["digest"].is_unique
    Photo.objects.bulk_create(Photo(dataset=dataset, **row) for row in rows.to_dict("records"))
    return dataset


@cache
def originals() -> pd.DataFrame:
    """London's photos and ages, or drawn faces where those are absent."""
    table = LONDON / "labels.csv" if LONDON.is_dir() else draw_dataset(Path(HOME.name, "drawn"), 100, 0)
    rows = pd.read_csv(table).rename(columns={"file": "item", "age" if LONDON.is_dir() else "bmi": "value"})
    rows = rows.dropna(subset="value").reset_index(drop=True)
    return rows.assign(path=[table.parent / item for item in rows["item"]], group=rows["gender"], split="")


def variations(count: int, size: tuple[int, int]) -> Dataset:
    """Distinct JPEGs, each an original cut and lit in its own way, in the paper's proportions of train and test."""
    sources = originals().iloc[np.arange(count) % len(originals())].reset_index(drop=True)
    opened = {path: Image.open(path).convert("RGB") for path in set(sources["path"])}

    def picture(index: int) -> bytes:
        rng, source = np.random.default_rng(index), opened[sources.at[index, "path"]]
        box = (rng.uniform(0, 0.12, 4) * [1, 1, -1, -1] + [0, 0, 1, 1]) * (source.size * 2)
        image = ImageEnhance.Brightness(source).enhance(rng.uniform(0.8, 1.2))
        image = image.resize(size, Image.Resampling.BILINEAR, tuple(box))
        if max(size) > 1000:  # A camera's grain, without which an enlargement is unfairly quick to decode.
            grain = rng.integers(0, 12, (size[1], size[0], 1), np.uint8)
            image = Image.fromarray(np.minimum(np.asarray(image), 243) + grain)
        image.save(out := io.BytesIO(), "JPEG", quality=90)
        return out.getvalue()

    people = pd.Series(np.arange(count) // 2)
    split = np.where(people < count * PAPER_TEST_SHARE / 2, "test", "train")
    rows = pd.DataFrame({"item": sources.index, "person": people, "value": sources["value"], "split": split})
    return store(rows, picture)


def seconds(label: str, run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    taken = time.perf_counter() - began
    print(f"{label:<44}{taken:9.2f} s", flush=True)
    return round(taken, 3)


def race(dataset: Dataset, label: str, load_first: bool) -> dict[str, float]:
    plain_network.cache_clear()
    features.extractor_for.cache_clear()
    if load_first:
        plain_network()
        for family in ("vgg-net", "clip"):
            features.extractor_for(features.Part(Backbone(family), "auto", "", None))
    return {
        "plain": seconds(f"{label}: plain script", lambda: plain_script(dataset)),
        "same_model": seconds(f"{label}: vgg-net", lambda: pairlab(dataset, "vgg-net")),
        "default_model": seconds(f"{label}: default", lambda: pairlab(dataset, "default")),
        "cached": seconds(f"{label}: default, second study", lambda: pairlab(dataset, "default", seed=1)),
    }


def ratios(times: dict[str, float]) -> dict[str, float]:
    return {name: round(times["plain"] / taken, 1) for name, taken in times.items() if name != "plain"}


def london_accuracy() -> dict[str, float]:
    """Over ten fold seeds: r, and how often the fast VGG path decides a study's pair as fp32 does."""
    items = originals()
    dataset = store(items[["item", "person", "value"]], lambda index: items.at[index, "path"].read_bytes())
    exact = plain_features(list(items["path"]))
    vectors = Extractor(Backbone("vgg-net")).extract(list(items["path"]), Path.read_bytes)
    fast = np.stack(list(vectors.values()))
    values, people = items["value"].to_numpy(float), items["person"].to_numpy()
    examples = head.Examples(exact, values, people, [exact.shape[1]])
    truth = pd.Series(values, items["item"])
    results = []
    for seed in SEEDS:
        folds = assign_folds(items.assign(group=""), seed=seed).to_numpy()
        pairs = build_pairs(items.assign(group="", fold=folds), Bins.parse("0.5:15.5:3"), 60, seed)
        reference, same_head = pd.Series(0.0, truth.index), pd.Series(0.0, truth.index)
        for held in (folds == fold for fold in set(folds)):
            fitted = head.cross_fit(examples, np.where(held, 0, -1), seed).head
            reference[held], same_head[held] = fitted.predict(exact[held]), fitted.predict(fast[held])
        refitted = pairlab(dataset, "vgg-net", seed)
        exactly, one_head, own_head = (
            pairs["item_a"].map(predicted) > pairs["item_b"].map(predicted)
            for predicted in (reference, same_head, refitted)
        )
        results.append(
            {
                "same_decisions": (exactly == one_head).mean(),
                "same_decisions_refitted": (exactly == own_head).mean(),
                "fp32_r": truth.corr(reference),
                "same_model_r": truth.corr(refitted),
                "default_r": truth.corr(pairlab(dataset, "default", seed)),
            }
        )
    return pd.DataFrame(results).mean().round(4).to_dict()


def gpu_agreement() -> float:
    """The least cosine between a photo's default features on the GPU and in fp32 on the CPU."""
    paths = list(originals()["path"][:32])
    extractors = Extractor(Backbone("clip")), Extractor(Backbone("clip"), precision="fp32", device="cpu")
    gpu, cpu = (torch.tensor(np.stack(list(e.extract(paths, Path.read_bytes).values()))) for e in extractors)
    return float(torch.cosine_similarity(gpu, cpu).min())


def scale(recipe: str, photos: int) -> dict[str, float]:
    times = []
    for count in (photos, 10 * photos):
        dataset = variations(count, (256, 256))
        Feature.objects.all().delete()
        times.append(seconds(f"{count:,} photos: {recipe}", lambda: pairlab(dataset, recipe)))  # noqa: B023
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {
        "seconds": times[0],
        "seconds_tenfold": times[1],
        "growth": round(times[1] / times[0], 1),
        "peak_gb": round(peak_gb, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--scale", nargs="?", const="default", metavar="RECIPE")
    arguments = parser.parse_args()
    photos, large = (208, 32) if arguments.quick else (PAPER_PHOTOS, 128)

    call_command("migrate", verbosity=0)
    for source in (CLIP, VGG_NET):
        weights.sha256(weights.download(*source))  # Both sides then read weights from the page cache.
    for module in ("inference.backbones.clip", "studies.scoring.predictions", "pairlab.celery"):
        import_module(module)
    result: dict[str, object] = {"device": detect().name, "photos": photos}
    if arguments.scale:
        result |= scale(arguments.scale, photos)
    else:
        times = race(variations(photos, (600, 600)), f"{photos:,} photos", load_first=arguments.quick)
        large_times = race(variations(large, (3000, 4000)), f"{large} at 12 MP", load_first=True)
        result |= ratios(times) | {"seconds": times, "large": ratios(large_times), "large_seconds": large_times}
        result |= london_accuracy() if LONDON.is_dir() else {}
        result |= {"gpu_cosine": gpu_agreement()} if DEVICE == "cuda" else {}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
