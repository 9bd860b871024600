from itertools import pairwise

import pytest

from inference.answering import remote
from inference.answering.remote import Server
from inference.answering.trials import Trial
from inference.errors import InferenceError
from tests.inference.chat_server import ChatServer, completion, pictures_in
from tests.services import free_port

TRIALS = [Trial(f"left {n}", f"right {n}") for n in range(12)]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE_SECONDS", 0.001)


def replies(url, trials=TRIALS, permit=lambda: True, **settings):
    return remote.answer(Server(url, "big", **settings), "Older?", trials, str.encode, permit)


def test_each_trial_is_sent_once_with_its_pictures_in_order_and_no_more_at_once_than_allowed():
    with ChatServer(delay=0.05) as server:
        found = dict(replies(server.url, key="sk-1", concurrency=4, options={"max_tokens": None, "seed": 1}))
    assert sorted(map(pictures_in, server.requests)) == sorted([name.encode() for name in trial] for trial in TRIALS)
    assert set(found) == set(TRIALS)
    assert 1 < server.most_at_once <= 4
    first = server.requests[0]
    assert (first["path"], first["authorization"], first["model"]) == ("/v1/chat/completions", "Bearer sk-1", "big")
    assert (first["temperature"], first["seed"], "max_tokens" in first) == (0, 1, False)


def test_refusals_and_babble_are_answers_and_never_asked_again():
    script = [
        completion([{"type": "text", "text": "B"}]),
        completion("I'm sorry, I can't judge that."),
        completion(None, refusal="No."),
        completion("", "content_filter"),
        (400, {}, '{"error": {"code": "content_policy_violation"}}'),
        completion("Purple monkey"),
        completion(None, "length"),
    ]
    with ChatServer(lambda request: script[request["number"]]) as server:
        found = [reply.choice for _, reply in replies(server.url, TRIALS[:7], concurrency=1)]
    assert found == ["right", *["refused"] * 4, *["unreadable"] * 2]
    assert len(server.requests) == 7


def test_throttling_and_passing_faults_are_waited_out():
    faults = {1: (429, {"Retry-After": "1"}, ""), 3: (503, {}, "busy"), 4: (200, {}, "<html>")}
    with ChatServer(lambda request: faults.get(request["number"], completion("A"))) as server:
        found = dict(replies(server.url, TRIALS[:4], concurrency=1))
    assert [reply.choice for reply in found.values()] == ["left"] * 4
    assert len(server.requests) == 7
    assert server.requests[2]["at"] - server.requests[1]["at"] >= 1


def test_requests_keep_to_the_rate():
    sent = []
    with ChatServer() as server:
        list(replies(server.url, TRIALS[:5], lambda: not sent.append(remote.time.monotonic()), per_minute=1200))
    assert min(later - earlier for earlier, later in pairwise(sent)) >= 0.05


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        ((401, {}, "Incorrect key: sk-secret"), r"401: Incorrect key: \[hidden\]", 1),
        ((429, {}, '{"code": "insufficient_quota"}'), "insufficient_quota", 1),
        ((307, {"Location": "/elsewhere"}, ""), "307", 1),
        ((200, {}, '{"choices": []}'), "8 times.*not a chat completion", 8),
    ],
)
def test_a_lasting_fault_stops_it_after_one_trial(fault, message, requests):
    with ChatServer(lambda request: fault) as server, pytest.raises(InferenceError, match=message):
        list(replies(server.url, key="sk-secret"))
    assert len(server.requests) == requests


def test_a_server_that_is_down_is_named_as_such():
    with pytest.raises(InferenceError, match="could not be reached"):
        list(replies(f"http://127.0.0.1:{free_port()}/v1"))


def test_replies_that_were_paid_for_still_arrive_after_a_stop_or_a_fault():
    permits = iter([True] * 5 + [False])
    with ChatServer(delay=0.02) as server:
        assert len(list(replies(server.url, permit=lambda: next(permits)))) == len(server.requests) == 5

    found = []
    with (
        ChatServer(lambda request: (403, {}, "") if request["number"] == 1 else completion("A"), 0.02) as server,
        pytest.raises(InferenceError),
    ):
        found.extend(replies(server.url, concurrency=4))
    assert len(found) == len(server.requests) - 1
