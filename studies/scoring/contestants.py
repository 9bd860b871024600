"""Entering models in a study."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from inference import recipes
from inference.errors import InferenceError
from inference.trainable import NO_WEIGHTS, TRAINABLE
from studies.config.model_entries import KEYS, ContestantEntry, RecipeEntry
from studies.config.schema import checked
from studies.errors import Refusal
from studies.models import Contestant, Entrant, FittedModel, ModelFile, Study
from studies.scoring import brought, files

NETWORKS = [
    ("maxvit-t", "MaxViT-T, retrained from ImageNet"),
    ("midface-cnn", "The mid-face CNN, trained from random weights"),
    ("efficientnet-v2", "EfficientNetV2-S, retrained from ImageNet"),
    ("alexnet", "AlexNet, retrained from ImageNet"),
    ("vgg-face-tuned", "VGG-Face, retrained from your weights file"),
    ("vggface2-resnet50", "The VGGFace2 ResNet-50, retrained from your weights file"),
]
RECIPES = [
    ("default", "Default: CLIP ViT-B/32"),
    ("vgg-net", "The paper's VGG-Net"),
    ("vgg-face", "The paper's VGG-Face, from your weights file"),
    ("onnx", "A face embedding such as ArcFace, from your ONNX file"),
    *NETWORKS,
]
SETTINGS = ["name", "recipe", "crop", "precision", "epochs", "from_scratch", "csv_model"]


def add_contestant(study: Study, options: dict[str, Any], folder: Path) -> Contestant:
    """Enter the model that one [[models]] table describes. Its paths are relative to `folder`."""
    require_scorable(study)
    entry = checked(ContestantEntry, options, "The model's")
    contestant = Contestant(study=study, csv_model=entry.model)
    weights = configure(contestant, entry, folder)
    result_file = entry.predictions or entry.fitted
    supplied = [*weights, files.describe(entry.sort, result_file, folder)] if result_file else weights
    if entry.predictions:
        contestant.recipe = brought.RECIPE
        items = study.dataset.photos.values_list("item", flat=True)
        brought.read(files.locate(result_file, folder), contestant.csv_model, items)
    elif entry.fitted:
        _adopt_fitted(contestant, files.locate(result_file, folder), weights)
    else:
        check_recipe(contestant, weights)
    give_name(
        contestant, entry.name or entry.model or Path(result_file).stem or contestant.recipe, study.contestants.all()
    )
    if entry.primary and study.launched:
        raise Refusal("A model added after launch is exploratory, and cannot be the primary one.")

    for file in supplied:
        files.store(file, folder)
    with transaction.atomic():
        contestant.exploratory = study.launched
        contestant.save()
        attach(supplied, contestant)
        if entry.primary or not (study.launched or study.contestants.filter(primary=True).exists()):
            make_primary(contestant)
    return contestant


def require_scorable(study: Study) -> None:
    if study.pilot_blocks:
        raise Refusal("No model is scored in a pilot, since that would preview the main study's result.")


def learns_here(contestant: Contestant) -> bool:
    """Whether it is fitted on the study's own labels."""
    return contestant.recipe != brought.RECIPE and not contestant.files.filter(role=ModelFile.Role.FITTED).exists()


def is_trained(model: Entrant) -> bool:
    """Whether it is a network that learns in every layer, rather than a head on a frozen backbone."""
    return model.recipe in TRAINABLE


def epochs_of(model: Entrant) -> int:
    """A frozen backbone sees each photo once."""
    return model.epochs or (TRAINABLE[model.recipe].epochs if model.recipe in TRAINABLE else 1)


def options_of(contestant: Contestant) -> dict[str, Any]:
    """The [[models]] table for a contestant, with its files named as they were given."""
    supplied = list(contestant.files.all())
    weights = [file.name for file in supplied if file.role == "weights"]
    options = {
        "name": contestant.name,
        "recipe": contestant.recipe,
        "primary": contestant.primary,
        "crop": contestant.crop,
        "precision": contestant.precision.replace("auto", ""),
        "epochs": contestant.epochs,
        "from_scratch": contestant.from_scratch,
        "model": contestant.csv_model,
        "weights": weights[0] if len(weights) == 1 else weights,
    } | {file.role: file.name for file in supplied if file.role != "weights"}
    sort = next(key for key in KEYS if key in options)
    return {key: value for key, value in options.items() if value and key in KEYS[sort]}


@transaction.atomic
def copy_contestants(source: Study, target: Study) -> None:
    for contestant in source.contestants.all():
        settings = {field: getattr(contestant, field) for field in SETTINGS}
        copy = target.contestants.create(primary=contestant.primary, **settings)
        attach(list(contestant.files.all()), copy)


@transaction.atomic
def make_primary(contestant: Contestant) -> None:
    if contestant.study.launched:
        raise Refusal("The primary model was fixed when the study was launched.")
    contestant.study.contestants.update(primary=False)
    contestant.primary = True
    contestant.save(update_fields=["primary"])


@transaction.atomic
def remove_contestant(contestant: Contestant) -> None:
    """After launch, only an exploratory model with no result can go: any other would be a hidden test."""
    study = contestant.study
    if study.launched and (not contestant.exploratory or contestant.predictions.exists()):
        raise Refusal(f"“{contestant.name}” is part of a launched study's results, so it stays.")
    contestant.delete()
    if contestant.primary and (successor := study.contestants.first()):
        make_primary(successor)


def export_fitted(contestant: Contestant) -> bytes | None:
    """The file that another study can name as `fitted`, if this model was fitted here."""
    fitted = FittedModel.objects.filter(contestant=contestant).first()
    return bytes(fitted.data) if fitted else None


def write_fitted(study: Study, out: Path) -> None:
    taken = set()
    for contestant in study.contestants.all():
        if data := export_fitted(contestant):
            stem = slugify(contestant.name) or "model"
            while stem in taken:
                stem += "_"
            taken.add(stem)
            (out / "models").mkdir(parents=True, exist_ok=True)
            (out / "models" / f"{stem}.npz").write_bytes(data)


def attach(supplied: list[ModelFile], model: Entrant) -> None:
    for file in supplied:
        model.files.create(role=file.role, name=file.name, digest=file.digest)


def configure(model: Entrant, entry: RecipeEntry, folder: Path) -> list[ModelFile]:
    """Set a model's fields, and describe its weights files."""
    recipe = entry.recipe.strip()
    network = TRAINABLE.get(recipe.lower())
    model.recipe = recipe.lower() if network else recipe
    model.crop = entry.crop or (network.crop if network else "")
    model.precision, model.epochs, model.from_scratch = entry.precision, entry.epochs, entry.from_scratch
    return [files.describe("weights", name, folder) for name in entry.weights]


def give_name(model: Entrant, name: str, others: Iterable[Entrant]) -> None:
    model.name = " ".join(name.split())
    if not 0 < len(model.name) <= 100 or len(model.recipe) > 200:
        raise Refusal("A model needs a name of up to 100 characters, and a recipe of up to 200.")
    if model.name.casefold() in {"humans", *(other.name.casefold() for other in others)}:
        raise Refusal(f"The name “{model.name}” is taken. Give this model another `name`.")


def check_recipe(model: Entrant, weights: list[ModelFile]) -> None:
    if not (network := TRAINABLE.get(model.recipe)):
        _check_backbones(model.recipe, weights)
        if model.epochs or model.from_scratch:
            raise Refusal(f"“{model.recipe}” is a frozen backbone, so it takes neither `epochs` nor `from_scratch`.")
    elif weights and (model.from_scratch or network.start == "random"):
        raise Refusal(f"“{model.recipe}” would be trained from random weights here, so it takes no `weights` file.")
    elif len(weights) > 1:
        raise Refusal(f"The recipe “{model.recipe}” takes one `weights` file, not {len(weights)}.")
    elif network.start == "file" and not (weights or model.from_scratch):
        raise Refusal(f"No hub has the weights of {network.description}. {NO_WEIGHTS}")


def _check_backbones(recipe: str, weights: list[ModelFile]) -> None:
    try:
        backbones = recipes.parse(recipe)
    except InferenceError as error:
        raise Refusal(str(error)) from error
    if (needed := sum(backbone.needs_weights for backbone in backbones)) != len(weights):
        raise Refusal(
            f"The recipe “{recipe}” takes {needed} `weights` file{'s' * (needed != 1)}, not {len(weights)}: "
            "one for each vgg-face or onnx part."
        )


def _adopt_fitted(contestant: Contestant, path: Path, weights: list[ModelFile]) -> None:
    from inference.fitted import Fitted  # It brings SciPy, which the site otherwise starts without.

    try:
        fitted = Fitted.load(path.read_bytes())
    except InferenceError as error:
        raise Refusal(f"{path.name}: {error}") from error
    if fitted.trait.lower() != (trait := contestant.study.dataset.trait).lower():
        raise Refusal(f"{path.name} predicts {fitted.trait}, but this dataset is labelled with {trait}.")
    _check_backbones(fitted.recipe, weights)
    if strange := [file.name for file in weights if file.digest not in fitted.weights_sha256]:
        raise Refusal(f"{path.name} was not fitted on the weights in “{strange[0]}”.")
    contestant.recipe, contestant.crop = fitted.recipe, fitted.crop
