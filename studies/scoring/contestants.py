"""Entering models in a study."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from inference import recipes
from inference.errors import InferenceError
from inference.registry import DEFAULT, NETWORKS, NO_WEIGHTS, Entry, HubFile, Trainable, names, trainable
from studies.config.model_entries import KEYS, ContestantEntry, RecipeEntry
from studies.config.schema import checked
from studies.design.conditions import Picture
from studies.errors import Refusal
from studies.models import Action, Contestant, Entrant, FittedModel, ModelFile, Study
from studies.phrases import counted
from studies.scoring import brought, endpoints, features, files

SETTINGS = ["name", "recipe", "crop", "precision", "epochs", "from_scratch", "csv_model", "fit_on"]
TABLE_RECIPES = {"predictions": Contestant.PREDICTIONS_TABLE, "answers": Contestant.ANSWERS_TABLE}
# A repository and perhaps a revision, but never a folder on the worker.
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?", re.ASCII)


def choices(*, trained_only: bool = False) -> list[tuple[str, str]]:
    """The recipes that a list can offer, with their labels."""
    offered = [name for name in names(Trainable if trained_only else Entry) if NETWORKS[name].label]
    return [("default" if name == DEFAULT else name, NETWORKS[name].label) for name in offered]


def add_contestant(study: Study, options: dict[str, Any], folder: Path) -> Contestant:
    """Enter the model that one [[models]] table describes. Its paths are relative to `folder`."""
    require_scorable(study)
    entry = checked(ContestantEntry, options, "The model's")
    contestant = Contestant(study=study, csv_model=entry.model, fit_on=entry.fit_on)
    weights = configure(contestant, entry, folder)
    supplied = [*weights, files.describe(entry.sort, entry.result_file, folder)] if entry.result_file else weights
    path = files.locate(entry.result_file, folder)
    if entry.sort in TABLE_RECIPES:
        contestant.recipe = TABLE_RECIPES[entry.sort]
        rows = brought.by_condition(brought.read(entry.sort, path, study.dataset), entry.model, study, path.name)[0]
        if entry.answers and brought.models_in(rows) != [brought.UNNAMED]:
            (contestant.csv_model,) = brought.models_in(rows)
    elif entry.fitted:
        _adopt_fitted(contestant, path, weights)
    elif contestant.is_asked:
        _check_asked(contestant, entry)
    elif contestant.is_brought:
        raise Refusal(f"“{contestant.recipe}” is not a recipe. Give the table as the model's predictions or answers.")
    else:
        check_recipe(contestant, weights)
    if len(study.all_conditions) > 1:
        contestant.crop = entry.crop  # The crop that it was made for would hide the conditions from it.
    usual_name = contestant.csv_model or Path(entry.result_file).stem or contestant.recipe
    give_name(contestant, entry.name or usual_name, study.contestants.all())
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


@transaction.atomic
def add_table(study: Study, role: str, options: dict[str, Any], folder: Path) -> list[Contestant]:
    """Enter every model in a table of predictions or answers, unless `options` names one."""
    files.describe(role, options[role], folder)
    offered = brought.models_in(brought.read(role, files.locate(options[role], folder), study.dataset))
    if options.get("model") or offered == [brought.UNNAMED]:
        return [add_contestant(study, options, folder)]
    added = []
    for model in offered:
        taken = {name.casefold() for name in study.contestants.values_list("name", flat=True)}
        name = f"{model} ({Path(options[role]).stem})" if model.casefold() in taken else model
        if given := options.get("name"):
            name = given if len(offered) == 1 else f"{given}: {model}"
        added.append(add_contestant(study, options | {"model": model, "name": name}, folder))
    return added


def require_scorable(study: Study) -> None:
    if study.pilot_blocks:
        raise Refusal("No model is scored in a pilot, since that would preview the main study's result.")


def learns_here(contestant: Contestant) -> bool:
    """Whether it is fitted on the study's own labels."""
    if contestant.is_brought or contestant.is_asked:
        return False
    return not contestant.files.filter(role=ModelFile.Role.FITTED).exists()


def downloads_of(contestant: Contestant) -> list[HubFile]:
    """Files on the Hugging Face Hub that it cannot run without."""
    if contestant.is_asked:
        return [] if contestant.at_endpoint else [(contestant.asked_name.partition("@")[0], "config.json")]
    if network := trainable(contestant.recipe):
        supplied = contestant.from_scratch or contestant.files.exists()
        return [network.hub_file] if network.hub_file and not supplied else []
    return [backbone.entry.hub_file for backbone in features.backbones_of(contestant) if backbone.entry.hub_file]


def terms_of_use(study: Study) -> list[str]:
    """What the makers of its models ask of anyone who uses them."""
    entered = list(study.contestants.all()) or [Contestant()]
    terms = (backbone.entry.terms for contestant in entered for backbone in features.backbones_of(contestant))
    return list(dict.fromkeys(filter(None, terms)))


def is_trained(model: Entrant) -> bool:
    """Whether it is a network that learns in every layer, rather than a head on a frozen backbone."""
    return trainable(model.recipe) is not None


def epochs_of(model: Entrant) -> int:
    """A frozen backbone sees each photo once."""
    network = trainable(model.recipe)
    return model.epochs or (network.epochs if network else 1)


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
        "fit_on": contestant.fit_on.replace("each", ""),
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
def remove_contestant(contestant: Contestant, user: Any = None) -> None:
    """After launch, only an exploratory model with no result can go: any other would be a hidden test."""
    study = contestant.study
    if study.launched and (
        not contestant.exploratory or contestant.predictions.exists() or contestant.answers.exists()
    ):
        raise Refusal(f"“{contestant.name}” is part of a launched study's results, so it stays.")
    contestant.delete()
    Action.log("model", study, f"Removed “{contestant.name}”.", user)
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
    network = trainable(recipe.lower())
    way, _, name = (part.strip() for part in recipe.partition(":"))
    if way.lower() in ("vlm", "api"):
        recipe = f"{way.lower()}:{name}"
    model.recipe = recipe.lower() if network or recipe.startswith("api:") else recipe
    model.crop = entry.crop or (network.crop if network else "")
    model.precision, model.epochs, model.from_scratch = entry.precision, entry.epochs, entry.from_scratch
    return [files.describe("weights", name, folder) for name in entry.weights]


def give_name(model: Entrant, name: str, others: Iterable[Entrant]) -> None:
    model.name = " ".join(name.split())
    if not 0 < len(model.name) <= 100 or len(model.recipe) > 200:
        raise Refusal("A model needs a name of up to 100 characters, and a recipe of up to 200.")
    if model.name.casefold() in {"humans", *(other.name.casefold() for other in others)}:
        raise Refusal(f"The name “{model.name}” is taken. Give this model another name.")


def check_recipe(model: Entrant, weights: list[ModelFile]) -> None:
    if not (network := trainable(model.recipe)):
        _check_backbones(model.recipe, weights)
        if model.epochs or model.from_scratch:
            raise Refusal(
                f"“{model.recipe}” is a frozen backbone, so it takes no epochs, and cannot be trained from scratch."
            )
    elif weights and (model.from_scratch or not network.pretrained):
        raise Refusal(f"“{model.recipe}” would be trained from random weights here, so it takes no weights file.")
    elif len(weights) > 1:
        raise Refusal(f"The recipe “{model.recipe}” takes one weights file, not {len(weights)}.")
    elif network.needs_weights and not (weights or model.from_scratch):
        raise Refusal(f"No hub has the weights of {network.description}. {NO_WEIGHTS}")


def _check_asked(contestant: Contestant, entry: ContestantEntry) -> None:
    taken = {"name", "recipe", "primary"} if contestant.at_endpoint else {"name", "recipe", "primary", "precision"}
    if strange := sorted(entry.model_fields_set - taken):
        raise Refusal(
            f"“{contestant.recipe}” is asked about the pictures that people see, and learns nothing here, "
            f"so it takes no {strange[0].replace('_', ' ')}."
        )
    if contestant.at_endpoint:
        endpoints.named(contestant.asked_name)
    elif not HUB_NAME.fullmatch(contestant.asked_name):
        raise Refusal(
            "After vlm: comes a model's name on the Hugging Face Hub, such as HuggingFaceTB/SmolVLM-256M-Instruct."
        )


def _check_backbones(recipe: str, weights: list[ModelFile]) -> None:
    try:
        backbones = recipes.parse(recipe)
    except InferenceError as error:
        raise Refusal(str(error)) from error
    if (needed := sum(backbone.entry.needs_weights for backbone in backbones)) != len(weights):
        raise Refusal(
            f"The recipe “{recipe}” takes {counted(needed, 'weights file')}, not {len(weights)}: "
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
    contestant.recipe, contestant.crop = fitted.recipe, Picture.named(fitted.crop).crop
