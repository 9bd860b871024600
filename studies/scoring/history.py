"""Which models have met a dataset's test photos, and keeping their predictions as they were recorded."""

from studies.models import Contestant, ModelFile, ScoredModel, Study
from studies.scoring import allocations, contestants

NOT_OF_THE_MODEL = {"name", "primary", *ModelFile.Role.values}


def identity(contestant: Contestant) -> str:
    """What makes it this model: its settings and its files' contents, whatever they are called."""
    options = {"recipe": contestant.recipe} | contestants.options_of(contestant)
    parts = [f"{key} {value}" for key, value in options.items() if key not in NOT_OF_THE_MODEL]
    files = list(contestant.files.all())
    digests = [file.digest for file in files if file.role == ModelFile.Role.WEIGHTS]
    # An erasure rewrites or removes a brought file. The provenance has the one that was scored.
    brought = [file.digest for file in files if file.role != ModelFile.Role.WEIGHTS]
    digests += [scored] if (scored := contestant.provenance.get("file_sha256")) else brought
    return ", ".join(parts + [f"file with SHA-256 {digest}" for digest in digests])


def note_scored(contestant: Contestant) -> None:
    ScoredModel.objects.create(dataset_id=contestant.study.dataset_id, identity=identity(contestant))


def scored_before_launch(study: Study) -> int:
    """In any study or rehearsal of the dataset, those since removed included."""
    scored = study.dataset.scored_models.all()
    if study.launched_at:
        scored = scored.filter(at__lte=study.launched_at)
    return scored.values("identity").distinct().count()


def keep_predictions(study: Study) -> None:
    """After an amendment, have finished models stand as they are, rather than be scored again."""
    fingerprint = allocations.fingerprint(study, allocations.rows_of(study))
    study.contestants.filter(state=Contestant.State.DONE).update(scored_for=fingerprint)
