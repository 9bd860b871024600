"""Models that Pairlab asks the participants' question: on its own workers (vlm:) or at an endpoint (api:)."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F

from inference.answering import remote
from inference.answering.trials import Reply, Trial, as_text
from studies.errors import Refusal
from studies.jobs import leases
from studies.models import Action, Chunk, Contestant, Endpoint, ModelAnswer, Pair
from studies.phrases import counted
from studies.scoring import chunks, crops, endpoints, features, files, history, trials
from studies.scoring.trials import Slot

State = Contestant.State
LOOK_ROUND_SECONDS = 2
REPLY_CHARACTERS = 500
RETRY_ALLOWANCE = 2  # For each request that is confirmed, this many may be sent.
Unanswered = dict[Trial, list[Slot]]


@dataclass(frozen=True)
class Proposal:
    """What an owner is asked to confirm."""

    contestant: Contestant
    endpoint: Endpoint
    requests: int
    consented: bool

    def __str__(self) -> str:
        real = ", and they are real even in a rehearsal" if self.contestant.study.simulated else ""
        return (
            f"“{self.contestant}” needs {counted(self.requests, 'request')} to {self.endpoint}, each with two photos. "
            f"With retries, at most {self.requests * RETRY_ALLOWANCE:,} will be sent{real}."
        )


def plan(contestant: Contestant) -> None:
    """Have the workers ask what is unanswered, or wait for the owner. Call it with the contestant's row locked."""
    study, prompt = contestant.study, trials.prompt_of(contestant.study)
    # After launch, late trials get the prompt that the others had.
    if prompt != contestant.prompt and not (study.launched and contestant.answers.exists()):
        contestant.answers.all().delete()
        contestant.chunks.all().delete()
        contestant.move(State.UNSCORED, prompt=prompt, provenance={}, requests_left=0)
    if contestant.state == State.SCORING or (contestant.state == State.DONE and not trials.unanswered(contestant)):
        return
    contestant.chunks.all().delete()
    if contestant.at_endpoint:
        _reuse_answers(contestant)
    left = len(trials.unanswered(contestant))
    if left and contestant.at_endpoint and (barrier := _barrier(contestant, left)):
        contestant.move(State.WAITING, error=barrier, notes=[])
        return
    contestant.move(State.SCORING, error="", notes=[])
    fields = {"contestant": contestant, "dataset": study.dataset, "crop": contestant.pictures[0]}
    Chunk.objects.create(kind=Chunk.Kind.ANSWER, size=left, **fields)


def interrupt(contestant: Contestant) -> None:
    """Take it from its worker, whose list of trials is out of date."""
    contestant.chunks.filter(state=Chunk.State.OPEN).update(attempts=F("attempts") + 1)


def proposal(contestant: Contestant) -> Proposal | None:
    """None if its endpoint has been removed."""
    if not (endpoint := Endpoint.objects.filter(name=contestant.asked_name).first()):
        return None
    consented = endpoints.consent_for(contestant.study.dataset, endpoint) is not None
    return Proposal(contestant, endpoint, len(trials.unanswered(contestant)), consented)


def is_typed(number: int, typed: str) -> bool:
    return typed.replace(",", "").strip() == str(number)


@transaction.atomic
def confirm(contestant: Contestant, typed: str, statement: str = "", user: Any = None) -> None:
    """The owner types the number of requests, and says what covers them if that is not recorded yet."""
    contestant = Contestant.objects.select_for_update().get(pk=contestant.pk)
    if contestant.state != State.WAITING:
        raise Refusal(f"“{contestant}” is not waiting to be confirmed.")
    endpoint, dataset = endpoints.named(contestant.asked_name), contestant.study.dataset
    if not endpoints.consent_for(dataset, endpoint):
        endpoints.record_consent(dataset, endpoint, statement, user)
    if not is_typed(needed := len(trials.unanswered(contestant)), typed):
        raise Refusal(f"Nothing was sent. “{contestant}” needs {counted(needed, 'request')}: type that number.")
    contestant.move(State.WAITING, requests_left=needed * RETRY_ALLOWANCE)
    plan(contestant)
    if contestant.state == State.WAITING:
        raise Refusal(f"Nothing was sent. {contestant.error}")
    Action.log("requests", contestant.study, f"Confirmed {counted(needed, 'request')} to {endpoint}.", user)
    chunks.wake()


def run_chunk(chunk: Chunk) -> None:
    contestant = chunk.contestant
    assert contestant
    if unanswered := trials.unanswered(contestant):
        leases.held(chunk).update(size=chunk.done + len(unanswered))
        (_ask_endpoint if contestant.at_endpoint else _ask_here)(chunk, contestant, unanswered)
    with transaction.atomic():
        if not Contestant.objects.select_for_update().filter(pk=contestant.pk, state=State.SCORING).exists():
            return
        contestant.refresh_from_db()
        left = len(trials.unanswered(contestant))
        barrier = _barrier(contestant, left) if left and contestant.at_endpoint else ""
        if left and not barrier:
            leases.release(chunk, "")
        elif chunks.finish(chunk):
            if barrier:
                contestant.move(State.WAITING, error=barrier)
            else:
                _conclude(contestant)


def _barrier(contestant: Contestant, needed: int) -> str:
    """Why no request may be sent, if there is a reason."""
    try:
        endpoint = endpoints.named(contestant.asked_name)
    except Refusal as refusal:
        return str(refusal)
    now = endpoints.facts(endpoint)
    if contestant.answers.exists() and any(contestant.provenance.get(name) != now[name] for name in now):
        return "The endpoint's settings have changed since its first answers. Put them back, or add the model anew."
    if not endpoints.consent_for(contestant.study.dataset, endpoint):
        return f"No photo goes to {endpoint} until the dataset's owner records that its consent covers that."
    if endpoint.max_requests and endpoint.requests_sent + needed > endpoint.max_requests:
        return (
            f"It needs {counted(needed, 'request')}, and the endpoint has had {endpoint.requests_sent:,} of the "
            f"{endpoint.max_requests:,} that its operator allows."
        )
    if not contestant.requests_left:
        return f"An owner of the team has to confirm {counted(needed, 'request')} to {endpoint}."
    return ""


def _reuse_answers(contestant: Contestant) -> None:
    """Take what this dataset's other studies and rehearsals have bought: the same pictures, prompt and model."""
    if not (endpoint := Endpoint.objects.filter(name=contestant.asked_name).first()):
        return
    facts = endpoints.facts(endpoint)
    if not contestant.answers.exists():
        _record(contestant, facts)
    if any(contestant.provenance.get(name) != value for name, value in facts.items()):
        return
    alike = Contestant.objects.filter(
        study__dataset=contestant.study.dataset_id,
        prompt=contestant.prompt,
        **{f"provenance__{name}": value for name, value in facts.items()},
    )
    for other in alike.exclude(study=contestant.study_id):
        shown = {showing.slot: showing.trial for showing in trials.showings(other.study)}
        unanswered, replies = trials.unanswered(contestant), []
        for answer in other.answers.all():
            trial = shown.get(Slot(answer.pair_id, answer.condition, answer.a_on_left))
            if trial in unanswered:
                replies.append((trial, Reply(answer.choice, answer.reply, revision=answer.revision)))  # type: ignore[arg-type]
        _store(contestant, unanswered, replies)


def _ask_endpoint(chunk: Chunk, contestant: Contestant, unanswered: Unanswered) -> None:
    if _barrier(contestant, len(unanswered)):
        return
    endpoint, undisturbed = endpoints.named(contestant.asked_name), _watch(chunk)
    _record(contestant, endpoints.facts(endpoint))

    def permit() -> bool:
        return undisturbed() and endpoints.spend_request(contestant, endpoint)

    for answered in remote.answer(endpoints.server_of(endpoint), contestant.prompt, [*unanswered], files.read, permit):
        _store(contestant, unanswered, [answered], chunk)


def _ask_here(chunk: Chunk, contestant: Contestant, unanswered: Unanswered) -> None:
    from inference.answering.local import LocalModel  # Only workers have torch.

    features.extractor_for.cache_clear()  # It needs their memory.
    name, _, revision = contestant.asked_name.partition("@")
    began_with = contestant.answers.values_list("revision", flat=True).first()
    model, undisturbed = LocalModel(name, began_with or revision, contestant.precision), _watch(chunk)
    _record(contestant, model.provenance)
    with closing(model.answer(contestant.prompt, [*unanswered], files.read)) as batches:
        for batch in batches:
            _store(contestant, unanswered, batch, chunk)
            if not undisturbed():
                return


def _watch(chunk: Chunk) -> Callable[[], bool]:
    """A test of whether to go on: the chunk is still this worker's, and no quick work is waiting behind it."""
    looked_at = time.monotonic()

    def undisturbed() -> bool:
        nonlocal looked_at
        if time.monotonic() - looked_at > LOOK_ROUND_SECONDS:
            looked_at = time.monotonic()
            if chunks.short_work_waits():
                return False
        return leases.held(chunk).exists()

    return undisturbed


def _record(contestant: Contestant, facts: dict[str, str]) -> None:
    contestant.provenance = facts
    Contestant.objects.filter(pk=contestant.pk, prompt=contestant.prompt).update(provenance=facts)


@transaction.atomic
def _store(
    contestant: Contestant, slots: Unanswered, replies: Iterable[tuple[Trial, Reply]], chunk: Chunk | None = None
) -> None:
    """Replies are kept even once the chunk is cancelled, unless the question or their pair has gone meanwhile."""
    if not Contestant.objects.select_for_update().filter(pk=contestant.pk, prompt=contestant.prompt).exists():
        return
    by_trial = dict(replies)
    answers = [
        ModelAnswer(
            contestant=contestant,
            choice=reply.choice,
            reply=reply.text[:REPLY_CHARACTERS].replace("\0", ""),
            margin=reply.margin,
            revision=reply.revision[:200].replace("\0", ""),
            **slot._asdict(),
        )
        for trial, reply in by_trial.items()
        for slot in slots[trial]
    ]
    present = set(Pair.objects.filter(pk__in={answer.pair_id for answer in answers}).values_list("pk", flat=True))
    ModelAnswer.objects.bulk_create([answer for answer in answers if answer.pair_id in present], ignore_conflicts=True)
    if chunk:
        leases.held(chunk).update(done=F("done") + len(by_trial))
        if chunk.unanswered or chunk.failures:
            leases.forgive(chunk)


def _conclude(contestant: Contestant) -> None:
    answers, name = contestant.answers, contestant.asked_name
    revisions = answers.exclude(revision="").order_by("revision").values_list("revision", flat=True).distinct()
    subject = contestant.provenance.get("endpoint", name.partition("@")[0])
    provenance = {
        "recipe": contestant.recipe,
        "description": f"{subject}, asked the participants' question of each pair in both orders",
        **crops.seen(contestant.pictures),
        "saw_paired_people": None,
        "prompt": as_text(contestant.prompt),
        "revision": ", ".join(revisions),
    }
    history.note_scored(contestant)
    contestant.move(
        State.DONE, provenance=contestant.provenance | provenance, notes=_notes(contestant), requests_left=0
    )


def _notes(contestant: Contestant) -> list[str]:
    choices = Counter(contestant.answers.filter(pair__kind=Pair.Kind.SCORED).values_list("choice", flat=True))
    titles = {"refused": "Refusals", "unreadable": "Unreadable replies"}
    return [
        f"{title} on scored pairs: {choices[choice]:,} of {choices.total():,}."
        for choice, title in titles.items()
        if choices[choice]
    ]
