"""Put new pairs in the place of retired ones."""

from django.db.models import Max

from studies.design.bins import Bins
from studies.design.folds import with_labels
from studies.design.replacements import Vacancy, replacement_pairs
from studies.lifecycle import prepare
from studies.models import Contestant, Pair, Study
from studies.participation.dealing import deal_late
from studies.phrases import counted
from studies.scoring import history

Kind = Pair.Kind


def make_good(study: Study, retired: list[Pair], *, replace: bool) -> str:
    """Replace retired scored pairs if asked, and say what became of them. A researcher's own list gains none."""
    scored = [pair for pair in retired if pair.kind == Kind.SCORED]
    replaced = _replace(study, scored) if replace and scored and not study.file else 0
    history.keep_predictions(study)
    parts = [f"{counted(len(scored), 'scored pair')} retired, {replaced:,} replaced in the same cell"]
    if catches := sum(pair.kind == Kind.CATCH for pair in retired):
        parts.append(f"{counted(catches, 'catch pair')} replaced by a star and a circle")
    if others := len(retired) - len(scored) - catches:
        parts.append(f"{counted(others, 'practice or audit pair')} dropped")
    return "; ".join(parts) + "."


def _replace(study: Study, retired: list[Pair]) -> int:
    items = prepare.study_items(study)
    items["fold"] = items.index.map(dict(study.allocations.values_list("photo", "fold"))).fillna(-1).astype(int)
    easy = study.pairs.filter(bin_low=None).exclude(kind=Kind.AUDIT).values_list("photo_a__person", "photo_b__person")
    usable = items["pairable"] & ~items["person"].isin({person for pair in easy for person in pair})
    for model in study.contestants.filter(state=Contestant.State.DONE, exploratory=False):
        if not model.is_asked:  # One that is asked can be asked about any photo.
            usable &= items.index.isin(model.predictions.filter(for_audit=False).values_list("photo", flat=True))
    if not (usable & (items["fold"] >= 0)).any():
        return 0
    lower = [min(pair.photo_a, pair.photo_b, key=lambda photo: photo.value) for pair in retired]
    vacancies = [
        Vacancy(pair.category, pair.bin_low or 0, photo.groups.get(study.group_column, ""), photo.value)
        for pair, photo in zip(retired, lower, strict=True)
    ]
    taken = study.pairs.values_list("photo_a__item", "photo_b__item")
    chosen = replacement_pairs(with_labels(items[usable], study.labels), Bins.parse(study.bins), vacancies, taken)
    ids = dict(zip(items["item"], items.index.tolist(), strict=True))
    before = study.pairs.aggregate(last=Max("pk"))["last"]
    for pair, names in zip(retired, chosen, strict=True):
        if names:
            # It takes the old pair's number and sides, which say nothing of the values.
            a, b = names if pair.photo_a.value < pair.photo_b.value else names[::-1]
            cell = {name: getattr(pair, name) for name in ("number", "category", "bin_low", "bin_high")}
            study.pairs.create(photo_a_id=ids[a], photo_b_id=ids[b], **cell)
    deal_late(study, study.pairs.filter(pk__gt=before), study.answers_per_pair)
    return len(chosen) - chosen.count(None)
