"""Erase a pictured person from a dataset, and the same files from the team's other datasets."""

from contextlib import suppress

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from studies.datasets.importing import delete_dataset, delete_folder
from studies.datasets.names import Names
from studies.datasets.restating import refresh_summary
from studies.erasure import derived
from studies.erasure.redaction import scrub
from studies.errors import Refusal
from studies.lifecycle import prepare
from studies.lifecycle.amend import recount
from studies.lifecycle.consequences import back_to_draft
from studies.lifecycle.deviations import record
from studies.models import Amendment, Answer, Chunk, Contestant, Dataset, Erasure, Job, Pair, Photo, Study, picture_name
from studies.participation.retiring import pairs_showing, retire_pairs
from studies.phrases import counted, without
from studies.scoring import brought, checkpoints, history
from studies.scoring import control as scoring


def find(dataset: Dataset, who: str) -> str:
    """The person, from their id in the table or the name of any photo of them, one that was left out included."""
    people = dict(dataset.left_out.values_list("item", "person")) | dict(dataset.photos.values_list("item", "person"))
    by_id = {person for person in people.values() if person and person.casefold() == who.casefold()}
    item = Names("the dataset", people).find(who)
    found = {who} if who in by_id else by_id
    # Items are matched loosely, so the person “7” must not also find the photo 007.jpg.
    if item and (not found or who in people):
        found.add(people[item] or item)
    if len(found) != 1:
        raise Refusal(
            f"“{who}” names {'several people' if found else 'nobody'} in the dataset. Use the table's spelling."
        )
    return found.pop()


def _photos_of(dataset: Dataset, person: str | None) -> QuerySet[Photo]:
    """None is everyone. The same files in the team's other datasets go too."""
    own = dataset.photos.all() if person is None else dataset.photos.filter(person=person)
    return Photo.objects.filter(dataset__team=dataset.team, digest__in=own.values("digest"))


def foresee(dataset: Dataset, person: str | None) -> list[str]:
    photos = _photos_of(dataset, person)
    datasets = dataset.team.datasets.filter(pk__in=photos.values("dataset")).order_by("pk")
    lines = [
        f"The dataset “{each}” loses {counted(photos.filter(dataset=each).count(), 'photo')}." for each in datasets
    ]
    for study in Study.objects.filter(dataset__in=datasets).order_by("pk"):
        pairs = pairs_showing(study, photos)
        if study.launched and (scored := pairs.filter(kind=Pair.Kind.SCORED).count()):
            lines.append(
                f"The study “{study}” loses {counted(scored, 'scored pair')} with their answers, and gains no others."
            )
        elif not study.launched and pairs.exists():
            lines.append(back_to_draft(study))
    return [*lines, "Fitted models that learned from the photos are deleted."]


def begin(erasure: Erasure) -> None:
    dataset, team = erasure.dataset, erasure.dataset.team
    photos = _photos_of(dataset, None if erasure.everyone else erasure.who)
    others = list(team.datasets.filter(pk__in=photos.values("dataset")).exclude(pk=dataset.pk))
    _check_idle([dataset, *others])
    # Files go first: were the rows gone, a crash would leave nothing to find them by.
    for each in [dataset, *others]:
        _delete_pictures(each, set(photos.filter(dataset=each).values_list("digest", flat=True)))
    uploads = [each for each in others if not each.saved]
    for upload in uploads:
        delete_dataset(upload)  # Its archive holds the originals.

    with transaction.atomic():
        count, models = photos.count(), derived.forget_faces(team, photos)
        erasure.notes = [f"Erased {counted(count, 'photo')}, and {counted(models, 'model')} fitted on them."]
        erasure.notes += [f"Discarded the unsaved upload “{each}”, which held the same file." for each in uploads]
        names = {erasure.who}
        # The dataset itself comes last, since its rows are what finds the others'.
        for each in [*(other for other in others if other.saved), dataset]:
            names |= _erase_rows(erasure, each, photos.filter(dataset=each))
        scrub(team, names)
        if unread := team.datasets.filter(saved=False, photos=None).count():
            erasure.notes.append(
                f"{counted(unread, 'unread upload')} could not be searched. Discard any that may hold them."
            )
        erasure.who, erasure.begun_at = "", timezone.now()
        erasure.save()


def _check_idle(datasets: list[Dataset]) -> None:
    """Work that has already read a photo could write it, or a pair of it, back."""
    kinds = [Job.Kind.IMPORT, Job.Kind.PREPARE]
    if job := Job.objects.filter(Job.in_hand(), dataset__in=datasets, kind__in=kinds).first():
        raise Refusal(f"{job} has to finish first.")
    if Chunk.objects.filter(Chunk.in_hand(), dataset__in=datasets, kind=Chunk.Kind.CROP).exists():
        raise Refusal("The photos that are being cropped have to be finished first.")


def _delete_pictures(dataset: Dataset, digests: set[str]) -> None:
    delete_folder(f"uploads/{dataset.pk}")
    with suppress(FileNotFoundError):
        for crop in default_storage.listdir(f"photos/{dataset.pk}")[0]:
            for digest in digests:
                default_storage.delete(picture_name(dataset.pk, digest, crop))


def _erase_rows(erasure: Erasure, dataset: Dataset, photos: QuerySet[Photo]) -> set[str]:
    """Return the names that the dataset had for them."""
    items = set(photos.values_list("item", flat=True))
    people = set(photos.values_list("person", flat=True))
    left_out = dataset.left_out.none()
    if dataset == erasure.dataset:
        left_out = dataset.left_out.filter(Q() if erasure.everyone else Q(person=erasure.who) | Q(item=erasure.who))
    items.update(left_out.values_list("item", flat=True))
    left_out.delete()
    copies = [row for row in dataset.left_out.all() if without(row.reason, items, "") != row.reason]
    items.update(row.item for row in copies)
    dataset.left_out.filter(pk__in=[row.pk for row in copies]).delete()

    brought.erase_items(dataset, items)
    Amendment.objects.filter(photo__in=photos).update(detail="", reason="Erased with the person pictured.")
    launched = {study: _drop_pairs(study, photos) for study in dataset.studies.exclude(launched_at=None)}
    for study in dataset.studies.filter(state=Study.State.READY):
        if pairs_showing(study, photos).exists():
            prepare.reopen(study, "someone in its pairs was erased")
            erasure.notes.append(f"“{study}” is a draft again: build its pairs anew.")
    photos.delete()
    checkpoints.forget(dataset)
    for study in dataset.studies.filter(state=Study.State.READY, pilot_blocks=0):
        scoring.start(study)  # Its models may have learned from them.
    for study, (pairs, answers) in launched.items():
        summary = (
            f"Erased {'everyone pictured' if erasure.everyone else 'one pictured person'}, with "
            f"{counted(pairs, 'scored pair')} and {counted(answers, 'answer')}. "
            "Predictions for other people stand as they were recorded."
        )
        record(
            study, Amendment.Kind.ERASURE, summary, "The retention date." if erasure.everyone else "An erasure request."
        )
        history.keep_predictions(study)
        scoring.catch_up(study)
        if study.contestants.filter(state=Contestant.State.SCORING).exists():
            if study.allocations.exists():
                scoring.start(study)
            else:
                scoring.cancel(study)
        recount(study)

    people -= set(dataset.photos.values_list("person", flat=True))
    notes = dataset.summary.get("notes", [])
    dataset.summary["notes"] = [without(note, items, "[erased]") for note in notes]
    refresh_summary(dataset)
    erasure.exports += dataset.studies.values_list("pk", flat=True)
    if dataset != erasure.dataset:
        erasure.notes.append(
            f"“{dataset}” held the same file. Any other photo of the person there needs its own erasure."
        )
    return items | people


def _drop_pairs(study: Study, photos: QuerySet[Photo]) -> tuple[int, int]:
    """Return how many scored pairs and answers went."""
    pairs = pairs_showing(study, photos)
    scored = sum(pair.kind == Pair.Kind.SCORED for pair in retire_pairs(study, pairs))
    return scored, Answer.objects.filter(trial__pair__in=pairs, trial__catch_answer="").delete()[0]
