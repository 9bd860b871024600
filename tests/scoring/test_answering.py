import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from PIL import Image

from studies.errors import Refusal
from studies.management.requests import confirm_requests
from studies.models import Endpoint, Pair, Role, Study
from studies.scoring import answering, brought, control, endpoints, files, worker
from studies.scoring.contestants import add_contestant
from tests.admin.conftest import member, quiet_heartbeat, sent, url, work  # noqa: F401
from tests.inference.chat_server import ChatServer, completion, pictures_in
from tests.inference.tiny_models import COMMIT
from tests.scoring.conftest import bars, score, study_of
from tests.training.conftest import Killed, revive

STATEMENT = "Section 4 of the form."
REQUESTS = 20  # Ten people's two photos, both ways round.


def brighter(request):
    """A perfect judge of the bars."""
    left, right = (np.asarray(Image.open(io.BytesIO(picture))).mean() for picture in pictures_in(request))
    return completion("A" if left > right else "B")


def paired(dataset, **fields):
    study = study_of(dataset, **fields)
    study.pairs.filter(pk__in=[pair.pk for pair in study.pairs.all() if pair.photo_a_id > pair.photo_b_id]).delete()
    study.move(Study.State.READY)
    return study


def accuracy(model):
    right = [
        (answer.choice == "left") == (answer.a_on_left == (answer.pair.photo_a.value > answer.pair.photo_b.value))
        for answer in model.answers.select_related("pair__photo_a", "pair__photo_b")
    ]
    return np.mean(right)


def confirm(model, requests=REQUESTS):
    control.start(model.study)
    answering.confirm(model, str(requests), STATEMENT)


def state_of(model):
    model.refresh_from_db()
    return model.state


@pytest.fixture
def server(db, monkeypatch):
    monkeypatch.setattr("inference.answering.remote.FIRST_PAUSE_SECONDS", 0)
    with ChatServer(brighter) as running:
        given = {"name": "lab", "url": running.url, "model": "big", "key": "sk-secret"}
        form = endpoints.EndpointForm(given | {"concurrency": 1, "per_minute": 0, "max_requests": 0})
        assert form.is_valid(), form.errors
        endpoints.save(form)
        yield running


@pytest.fixture
def model(server):
    return add_contestant(paired(bars(people=10)), {"recipe": "api:lab"}, Path())


def test_nothing_is_sent_until_the_consent_is_recorded_and_the_number_confirmed(model, server):
    assert "until the dataset's owner records" in score(model.study).error
    assert "None is sent until" in endpoints.disclosures(model.study)[0]
    for typed, statement, refusal in [("20", " ", "Say what"), ("19", STATEMENT, "needs 20 requests")]:
        with pytest.raises(Refusal, match=refusal):
            answering.confirm(model, typed, statement)
    with pytest.raises(Refusal, match="--confirm-requests 20 --endpoint-consent"):
        confirm_requests(model.study, {"confirm_requests": "20", "endpoint_consent": ""})
    assert control.obstacles(model.study) and not score(model.study).finished and not server.requests

    confirm_requests(model.study, {"confirm_requests": "20", "endpoint_consent": STATEMENT})
    assert score(model.study).finished
    assert (len(server.requests), model.answers.count(), accuracy(model)) == (20, 20, 1)
    assert state_of(model) == "done" and not model.requests_left
    assert model.provenance["prompt"] == (
        "A: [left picture]\nB: [right picture]\nWhich person is more overweight?\nAnswer with one letter, A or B."
    )
    assert model.provenance["revision"] == "stand-in-2027-01"
    assert model.provenance["decoding"] == '{"max_tokens": 64, "temperature": 0}'
    assert "in 20 requests" in endpoints.disclosures(model.study)[0]
    assert server.requests[0]["authorization"] == "Bearer sk-secret"
    assert "sk-secret" not in str(Endpoint.objects.values().get())


def test_conditions_with_the_same_pictures_are_bought_once(server):
    conditions = [{"name": "long"}, {"name": "brief", "exposure_ms": 50}, {"name": "grey", "grey": True}]
    model = add_contestant(paired(bars(people=10), conditions=conditions), {"recipe": "api:lab"}, Path())
    Pair.objects.filter(pk=model.study.pairs.first().pk).update(kind=Pair.Kind.AUDIT)
    confirm(model, 38)
    worker.work()
    assert [model.answers.filter(condition=n).count() for n in range(3)] == [20, 18, 18]
    modes = [Image.open(io.BytesIO(pictures_in(request)[0])).mode for request in server.requests]
    assert (modes.count("RGB"), modes.count("L")) == (20, 18)


def test_a_killed_worker_s_answers_are_not_bought_again(model, server, monkeypatch):
    confirm(model)
    spend = endpoints.spend_request

    def die_after_seven(*arguments):
        if model.answers.count() == 7:
            monkeypatch.setattr(endpoints, "spend_request", spend)
            raise Killed
        return spend(*arguments)

    monkeypatch.setattr(endpoints, "spend_request", die_after_seven)
    with pytest.raises(Killed):
        worker.work()
    status = control.status(model.study)
    assert (status.done, status.total, status.unit) == (7, 20, "trials")
    revive()
    assert (state_of(model), len(server.requests)) == ("done", 20)


def test_another_study_of_the_dataset_reuses_what_was_bought_for_the_same_question(model, server):
    confirm(model)
    worker.work()
    same, other = (
        add_contestant(paired(model.study.dataset, question=question), {"recipe": "api:lab"}, Path())
        for question in ("", "Who is heavier?")
    )
    assert score(same.study).finished and accuracy(same) == 1
    assert "confirm 20 requests" in score(other.study).error
    assert len(server.requests) == 20


def test_retries_stop_at_twice_the_confirmed_number_and_at_the_operators_cap(model, server):
    server.reply = lambda request: brighter(request) if request["number"] % 4 == 0 else (429, {}, "")
    confirm(model)
    worker.work()
    assert (state_of(model), len(server.requests), model.answers.count()) == ("waiting", 40, 10)
    assert "confirm 10 requests" in score(model.study).error

    Endpoint.objects.update(max_requests=49)
    with pytest.raises(Refusal, match="40 of the 49"):
        confirm(model, 10)
    Endpoint.objects.update(max_requests=52)
    confirm(model, 10)
    worker.work()
    assert (state_of(model), len(server.requests)) == ("waiting", 52)


@pytest.mark.parametrize("stop", ["cancel", "withdraw", "remove"])
def test_a_stop_takes_effect_at_the_next_request(model, server, monkeypatch, stop):
    confirm(model)
    store, endpoint = answering._store, Endpoint.objects.get()
    stops = {
        "cancel": lambda: control.cancel(model.study),
        "withdraw": lambda: endpoints.withdraw_consent(model.study.dataset, endpoint),
        "remove": lambda: endpoints.remove(endpoint),
    }
    monkeypatch.setattr(answering, "_store", lambda *arguments: (stops[stop](), store(*arguments)))
    worker.work()
    assert (len(server.requests), model.answers.count()) == (1, 1)
    assert state_of(model) == ("cancelled" if stop == "cancel" else "waiting")


def test_a_new_question_discards_answers_before_launch_and_a_late_pair_gets_the_old_one(model, server):
    study = model.study
    confirm(model)
    worker.work()
    Study.objects.update(question="Who is heavier?")
    control.catch_up(Study.objects.get())
    assert (state_of(model), model.answers.count()) == ("waiting", 0)
    confirm(model)
    worker.work()

    Study.objects.update(question="Who weighs more?", launched_at=timezone.now())
    first, last = study.pairs.first(), study.pairs.last()
    study.pairs.create(number=99, photo_a=first.photo_a, photo_b=last.photo_b)
    control.catch_up(Study.objects.get())
    assert (state_of(model), model.answers.count()) == ("waiting", 20)
    confirm(model, 2)
    worker.work()
    assert "Who is heavier?" in server.requests[-1]["messages"][0]["content"][-1]["text"]
    assert (state_of(model), len(server.requests)) == ("done", 42)


def test_a_model_from_the_hub_answers_every_pair_both_ways(db, tiny_model):
    model = add_contestant(paired(bars(people=10)), {"recipe": f"VLM: {tiny_model('idefics3')}"}, Path())
    assert not control.obstacles(model.study)
    assert score(model.study).finished
    assert model.answers.filter(choice__in=["left", "right"]).exclude(margin=None).count() == 20
    model.refresh_from_db()
    assert (model.provenance["revision"], model.provenance["saw_paired_people"]) == (COMMIT, None)


def test_weights_out_of_reach_are_known_before_any_worker_tries(db, tiny_model, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model = add_contestant(paired(bars(people=10)), {}, Path())
    (obstacle,) = control.obstacles(model.study)
    assert obstacle.startswith("default: The weights timm/vit_base_patch32_clip_224.openai could not be downloaded")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "vlm:/tmp/model"}, "name on the Hugging Face Hub"),
        ({"recipe": "vlm:../model"}, "name on the Hugging Face Hub"),
        ({"recipe": "vlm:a/b", "crop": "face"}, "takes no crop"),
        ({"recipe": "api:http://127.0.0.1/v1"}, "no endpoint"),
    ],
)
def test_a_wrong_entry_is_refused(db, options, message):
    with pytest.raises(Refusal, match=message):
        add_contestant(paired(bars(people=5)), options, Path())


def test_the_command_keeps_an_endpoints_address_and_key(server, monkeypatch):
    monkeypatch.setattr("studies.management.commands.endpoint.migrate", lambda: None)
    call_command("endpoint", "lab", "--per-minute", "60", "--options", '{"seed": 1}')
    stored = endpoints.server_of(Endpoint.objects.get())
    assert (stored.key, stored.per_minute, stored.options) == ("sk-secret", 60, {"seed": 1})
    for change, message in [
        ("--url=http://127.0.0.1:1/v1", "cannot change"),
        ('--options={"messages": []}', "JSON object"),
    ]:
        with pytest.raises(CommandError, match=message):
            call_command("endpoint", "lab", change)


def test_in_the_admin_only_the_operator_sets_endpoints_and_only_an_owner_lets_photos_out(server):
    study = paired(bars(people=10))
    editor, owner = (member(study.dataset.team, role) for role in (Role.EDITOR, Role.OWNER))
    assert "Only the site" in owner.post(url("endpoints") + "?name=lab", {"remove": ""}, follow=True).text
    editor.post(url("models", study), {"answering": "", "answering-endpoint": Endpoint.objects.get().pk})
    work()
    model, word = study.contestants.get(), {"requests": "20", "statement": STATEMENT}
    assert "needs 20 requests" in editor.get(url("models", study)).text
    for address in url("confirm_requests", study, model), url("trials", study):
        assert editor.post(address, word).status_code == 403
    owner.post(url("confirm_requests", study, model), word)
    worker.work()
    assert "Its answers will be deleted" in owner.get(url("models", study)).text
    assert owner.user.username in endpoints.disclosures(study)[0]


def test_exported_trials_come_back_as_a_models_answers_and_an_erasure_reaches_the_table(db):
    study = paired(bars(people=10), conditions=[{"name": "plain"}, {"name": "grey", "grey": True}])
    owner = member(study.dataset.team, Role.OWNER)
    control.crops.request_all(study)
    worker.work()
    archive = zipfile.ZipFile(io.BytesIO(owner.post(url("trials", study), {"statement": STATEMENT}).getvalue()))
    table = pd.read_csv(archive.open("trials.csv"))
    left, right = (
        table[side].map(lambda name: np.asarray(Image.open(archive.open(name))).mean())
        for side in ("left_picture", "right_picture")
    )
    table["chosen"] = np.where(left > right, "A", "B")
    assert STATEMENT in endpoints.disclosures(study)[0]

    refusing = table.assign(chosen=table["chosen"].mask(table.index == 0))
    for name, rows in {"whole": table, "refusing": refusing[:-1], "short": table[2:]}.items():
        owner.post(url("models", study), {"answering": "", "answering-table": sent(f"{name}.csv", rows.to_csv())})
    assert "Pairs with no answer in short.csv (1)" in score(study).error
    whole, refusing, _ = study.contestants.all()
    assert whole.answers.count() == 40 and accuracy(whole) > 0.9  # Two of the bars are equally wide.
    assert (refusing.answers.count(), refusing.answers.filter(choice="refused").count()) == (39, 1)

    brought.erase_items(study.dataset, {erased := table["left"][0]})
    assert erased.encode() not in files.read(whole.files.get().stored_name)
    assert [len(part) for part in brought.rows_of(whole)[1]] == [18, 18]
