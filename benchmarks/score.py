"""Time photo files to predictions, beside the fastest stock library and a plain script.

    python benchmarks/score.py                  all three parts below, on 4,206 photos
    python benchmarks/score.py --only library   the default model, beside the same one in timm or OpenVINO
    python benchmarks/score.py --only plain     VGG and the default model, beside a plain VGG script
    python benchmarks/score.py --only accuracy  on London, beside fp32
    python benchmarks/score.py --quick          any of those, on fewer photos
    python benchmarks/score.py --scale          Pairlab alone on 4,206 and 42,060 photos: time and peak memory

Pairlab runs as a worker does, through the database, the store and the feature cache. Both sides load their
weights from disk inside the timing; Python's imports, the making of the photos and OpenVINO's conversion of the
model are outside it. --quick leaves loading out too, on both sides, as it would swamp so few photos.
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
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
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
from inference.backbones import clip
from inference.backbones.vgg_net import MEAN, STD
from inference.extraction import Extractor
from inference.hardware import POOL, detect
from inference.int8 import openvino  # with its telemetry off
from inference.pictures import Frame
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
PARTS = ["library", "plain", "accuracy"]
SEEDS = range(10)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CONVERTED = Path(HOME.name, "clip.xml")
LIBRARY_BATCH = 16

Forward = Callable[[np.ndarray], np.ndarray]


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


def photos_of(dataset: Dataset) -> pd.DataFrame:
    photos = pd.DataFrame(dataset.photos.values())
    return photos.assign(path=[Path(default_storage.path(picture_name(dataset.pk, d))) for d in photos["digest"]])


def plain_script(dataset: Dataset) -> None:
    photos = photos_of(dataset)
    x = plain_features(list(photos["path"]))
    train = (photos["split"] == "train").to_numpy()
    SVR().fit(x[train], photos["value"][train]).predict(x[~train])


class StockClip(torch.nn.Module):
    """The default model's features, from timm's own layers."""

    def __init__(self) -> None:
        super().__init__()
        self.tower = clip.read_tower(weights.download(*CLIP))
        self.mean, self.std = (
            torch.nn.Buffer(255 * torch.tensor(self.tower.pretrained_cfg[n])) for n in ("mean", "std")
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        tokens = self.tower.forward_features(((pixels.to(self.mean) - self.mean) / self.std).permute(0, 3, 1, 2))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).float()


def in_timm() -> Forward:
    network = StockClip().to(DEVICE, detect().dtype)
    return torch.inference_mode()(lambda pixels: network(torch.from_numpy(pixels).to(DEVICE)).cpu().numpy())


def convert_for_openvino() -> None:
    example = torch.zeros(LIBRARY_BATCH, 224, 224, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        model = openvino.convert_model(StockClip().eval(), example_input=example, input=list(example.shape))
    openvino.save_model(model, CONVERTED, compress_to_fp16=False)


def in_openvino() -> Forward:
    """Left to itself, it runs in bf16 where the CPU has that."""
    compiled = openvino.Core().compile_model(CONVERTED, "CPU", {"NUM_STREAMS": torch.get_num_threads()})
    return lambda pixels: compiled.create_infer_request().infer(pixels)[0]


def library_features(forward: Forward, paths: list[Path]) -> np.ndarray:
    """A library is lent Pairlab's own quick decoding, and its way of giving each core a batch."""

    def features_of(start: int) -> np.ndarray:
        photos = [Frame().fit(path.read_bytes()) for path in paths[start : start + LIBRARY_BATCH]]
        return forward(np.resize(photos, (LIBRARY_BATCH, 224, 224, 3)))[: len(photos)]

    return np.concatenate(list(POOL.map(features_of, range(0, len(paths), LIBRARY_BATCH))))


def library_script(forward: Forward, dataset: Dataset) -> None:
    """Its SVR is not tuned, and gets a precomputed kernel, which is scikit-learn's quickest way."""
    photos = photos_of(dataset)
    x, train = library_features(forward, list(photos["path"])), (photos["split"] == "train").to_numpy()
    x -= x[train].mean(0)
    kernel = x @ x[train].T / x[train].var(0).sum()
    SVR(kernel="precomputed").fit(kernel[train], photos["value"][train]).predict(kernel[~train])


def library_race(dataset: Dataset, load_first: bool) -> dict[str, object]:
    """Each library is tried on a sample, and the quicker one races."""
    convert_for_openvino()
    loaders, sample = {"timm": in_timm, "openvino": in_openvino}, list(photos_of(dataset)["path"][:192])
    loaded, rates = {name: load() for name, load in loaders.items()}, {}
    for name, forward in loaded.items():
        library_features(forward, sample[: 2 * LIBRARY_BATCH])
        rates[name] = round(len(sample) / seconds(f"A sample: {name}", partial(library_features, forward, sample)))
    best = max(rates, key=rates.__getitem__)
    forget_work(load_first)
    theirs = seconds(best, lambda: library_script(loaded[best] if load_first else loaders[best](), dataset))
    ours = seconds("Pairlab", lambda: pairlab(dataset, "default"))
    return {
        "best_library": round(theirs / ours, 2),
        "library_photos": dataset.photos.count(),
        "library_seconds": {best: theirs, "pairlab": ours},
        "library_sample_rates": rates,
    }


def forget_work(load_first: bool, families: tuple[str, ...] = ("clip",)) -> None:
    Feature.objects.all().delete()
    features.extractor_for.cache_clear()
    for family in families if load_first else ():
        features.extractor_for(features.Part(Backbone(family), "auto", "", None))


def pairlab(dataset: Dataset, recipe: str, seed: int = 0, precision: str = "auto") -> pd.Series:
    """Predictions by item, from a new study."""
    study = Study.objects.create(name="Benchmark", dataset=dataset, seed=seed)
    items = pd.DataFrame(dataset.photos.values()).assign(group="")
    folds = zip(items["id"], assign_folds(items, seed=seed), strict=True)
    Allocation.objects.bulk_create(Allocation(study=study, photo_id=pk, fold=fold) for pk, fold in folds)
    contestant = contestants.add_contestant(study, {"recipe": recipe, "precision": precision}, Path())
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
    forget_work(load_first, ("vgg-net", "clip"))
    if load_first:
        plain_network()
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
            fitted = head.cross_fit(examples, np.where(held, 0, -1), seed).mean_head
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
                "default_fp32_r": truth.corr(pairlab(dataset, "default", seed, "fp32")),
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
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--scale", nargs="?", const="default", metavar="RECIPE")
    arguments = parser.parse_args()
    photos, large = (208, 32) if arguments.quick else (PAPER_PHOTOS, 128)

    call_command("migrate", verbosity=0)
    for source in (CLIP, VGG_NET):
        weights.sha256(weights.download(*source))  # Both sides then read weights from the page cache.
    for module in (
        "inference.backbones.clip_int8",
        "studies.scoring.predictions",
        "pairlab.celery",
        "kombu.transport.sqlalchemy",
    ):
        import_module(module)
    result: dict[str, object] = {"device": detect().name, "photos": photos}
    parts = [] if arguments.scale else [arguments.only] if arguments.only else PARTS
    if arguments.scale:
        result |= scale(arguments.scale, photos)
    if "library" in parts:
        result |= library_race(variations(1024 if arguments.quick else photos, (600, 600)), arguments.quick)
    if "plain" in parts:
        times = race(variations(photos, (600, 600)), f"{photos:,} photos", load_first=arguments.quick)
        large_times = race(variations(large, (3000, 4000)), f"{large} at 12 MP", load_first=True)
        result |= ratios(times) | {"seconds": times, "large": ratios(large_times), "large_seconds": large_times}
    if "accuracy" in parts:
        result |= london_accuracy() if LONDON.is_dir() else {}
        result |= {"gpu_cosine": gpu_agreement()} if DEVICE == "cuda" else {}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
