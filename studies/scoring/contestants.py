"""Entering models in a study."""

from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from inference import recipes
from inference.errors import InferenceError
from studies.errors import Refusal
from studies.models import Contestant, FittedModel, ModelFile, Study
from studies.scoring import brought, files

RECIPES = [
    ("default", "Default: CLIP ViT-B/32"),
    ("vgg-net", "The paper's VGG-Net"),
    ("vgg-face", "The paper's VGG-Face, from your weights file"),
    ("onnx", "A face embedding such as ArcFace, from your ONNX file"),
]
COMMON = {"name", "primary"}
# Which keys go together, by the key that says what sort of model it is.
KEYS = {
    "predictions": COMMON | {"predictions", "model", "crop"},
    "fitted": COMMON | {"fitted", "weights", "precision"},
    "recipe": COMMON | {"recipe", "weights", "precision", "crop"},
}
SETTINGS = ["name", "recipe", "crop", "precision", "csv_model"]


def add_contestant(study: Study, options: dict[str, Any], folder: Path) -> Contestant:
    """Enter the model that one [[models]] table describes. Its paths are relative to `folder`."""
    options = {key: value for key, value in options.items() if value not in ("", None, [])}
    sort = next((key for key in KEYS if key in options), "recipe")
    _check_options(options, sort)
    named = [("weights", name) for name in _listed(options.get("weights", []))]
    named += [] if sort == "recipe" else [(sort, options[sort])]
    supplied = [files.describe(role, name, folder) for role, name in named]
    contestant = Contestant(
        study=study,
        recipe=options.get("recipe", "default").strip(),
        crop=options.get("crop", ""),
        precision=options.get("precision", "auto"),
        csv_model=options.get("model", ""),
    )
    weights = [file for file in supplied if file.role == "weights"]
    if sort == "predictions":
        contestant.recipe = brought.RECIPE
        items = study.dataset.photos.values_list("item", flat=True)
        brought.read(files.locate(options[sort], folder), contestant.csv_model, items)
    elif sort == "fitted":
        _adopt_fitted(contestant, files.locate(options[sort], folder), weights)
    else:
        _check_recipe(contestant.recipe, weights)
    usual_name = contestant.recipe if sort == "recipe" else contestant.csv_model or Path(options[sort]).stem
    contestant.name = " ".join(options.get("name", usual_name).split())
    _check_fields(contestant, options.get("primary", False))

    for file in supplied:
        files.store(file, folder)
    with transaction.atomic():
        contestant.exploratory = study.launched
        contestant.save()
        _attach(supplied, contestant)
        if options.get("primary") or not (study.launched or study.contestants.filter(primary=True).exists()):
            make_primary(contestant)
    return contestant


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
        _attach(list(contestant.files.all()), copy)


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


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _attach(supplied: list[ModelFile], contestant: Contestant) -> None:
    for file in supplied:
        contestant.files.create(role=file.role, name=file.name, digest=file.digest)


def _check_options(options: dict[str, Any], sort: str) -> None:
    for key, value in options.items():
        if key not in KEYS[sort]:
            raise Refusal(f"A model with “{sort}” has no “{key}”. It can have: {', '.join(sorted(KEYS[sort]))}.")
        kind, advice = (bool, "true or false") if key == "primary" else (str, "text in quotes")
        if not all(isinstance(part, kind) for part in (_listed(value) if key == "weights" else [value])):
            raise Refusal(f"A model's “{key}” must be {advice}.")


def _check_fields(contestant: Contestant, primary: bool) -> None:
    for key, allowed in ("crop", Study.Crop.values), ("precision", recipes.PRECISIONS):
        if (value := getattr(contestant, key)) and value not in allowed:
            raise Refusal(f"A model's {key} is {' or '.join(allowed)}, not “{value}”.")
    if not 0 < len(contestant.name) <= 100 or len(contestant.recipe) > 200:
        raise Refusal("A model needs a name of up to 100 characters, and a recipe of up to 200.")
    others = contestant.study.contestants.values_list("name", flat=True)
    if contestant.name.casefold() in {"humans", *(name.casefold() for name in others)}:
        raise Refusal(f"The name “{contestant.name}” is taken. Give this model another `name`.")
    if primary and contestant.study.launched:
        raise Refusal("A model added after launch is exploratory, and cannot be the primary one.")


def _check_recipe(recipe: str, weights: list[ModelFile]) -> list[recipes.Backbone]:
    try:
        backbones = recipes.parse(recipe)
    except InferenceError as error:
        raise Refusal(str(error)) from error
    if (needed := sum(backbone.needs_weights for backbone in backbones)) != len(weights):
        raise Refusal(
            f"The recipe “{recipe}” takes {needed} `weights` file{'s' * (needed != 1)}, not {len(weights)}: "
            "one for each vgg-face or onnx part."
        )
    return backbones


def _adopt_fitted(contestant: Contestant, path: Path, weights: list[ModelFile]) -> None:
    from inference.fitted import Fitted  # It brings SciPy, which the site otherwise starts without.

    try:
        fitted = Fitted.load(path.read_bytes())
    except InferenceError as error:
        raise Refusal(f"{path.name}: {error}") from error
    if fitted.trait.lower() != (trait := contestant.study.dataset.trait).lower():
        raise Refusal(f"{path.name} predicts {fitted.trait}, but this dataset is labelled with {trait}.")
    _check_recipe(fitted.recipe, weights)
    if strange := [file.name for file in weights if file.digest not in fitted.weights_sha256]:
        raise Refusal(f"{path.name} was not fitted on the weights in “{strange[0]}”.")
    contestant.recipe, contestant.crop = fitted.recipe, fitted.crop
