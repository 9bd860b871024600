"""Asking a server that speaks OpenAI's chat protocol."""

import base64
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError

from inference.answering.trials import MAX_NEW_TOKENS, Reply, Trial, messages, read_reply
from inference.errors import InferenceError

MAX_TRIES = 8
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.5, 120
TIMEOUT = httpx.Timeout(300, connect=15)
PASSING = {408, 409, 425, 429}
# How OpenAI and Azure turn down a picture or a question, with status 400.
FILTERED = ("content_policy_violation", "content_filter")


@dataclass(frozen=True)
class Server:
    url: str  # as far as /v1
    model: str
    key: str = field(default="", repr=False)
    concurrency: int = 16
    per_minute: int = 0  # 0 is no limit
    options: dict[str, Any] = field(default_factory=dict)  # Added to each request. None leaves a usual one out.

    @property
    def decoding(self) -> dict[str, Any]:
        settings = {"temperature": 0, "max_tokens": MAX_NEW_TOKENS} | self.options
        return {name: value for name, value in settings.items() if value is not None}


class Part(BaseModel):
    text: str = ""


class Message(BaseModel):
    content: str | list[Part] | None = None
    refusal: str | None = None


class Alternative(BaseModel):
    message: Message
    finish_reason: str | None = None


class Completion(BaseModel):
    choices: list[Alternative] = Field(min_length=1)
    model: str | None = None


class TryLater(Exception):
    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Pace:
    """How many requests may be out, and when the next may leave. It halves at a fault, and creeps back."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.window = 1.0  # One request shows that the address and the key are right.
        self.troubled = False
        self.next_at = 0.0

    @property
    def seconds_to_wait(self) -> float:
        return max(0, self.next_at - time.monotonic())

    def sent(self) -> None:
        if self.server.per_minute:
            self.next_at = time.monotonic() + 60 / self.server.per_minute

    def answered(self) -> None:
        most = self.server.concurrency
        self.window = min(most, self.window + 1 / self.window) if self.troubled else most

    def failed(self, fault: TryLater, tries: int) -> None:
        self.window, self.troubled = max(1, self.window / 2), True
        pause = FIRST_PAUSE_SECONDS * 2 ** (tries - 1) if fault.seconds is None else fault.seconds
        self.next_at = max(self.next_at, time.monotonic() + min(pause, MAX_PAUSE_SECONDS))


def answer(
    server: Server, prompt: str, trials: Sequence[Trial], read: Callable[[str], bytes], permit: Callable[[], bool]
) -> Iterator[tuple[Trial, Reply]]:
    """Replies as they come. A reply of any kind is final: only a request that got none is sent again.

    `permit` is asked before every request. After its first no, or a fault that will not pass, nothing more is
    sent, but the replies on their way are still yielded, since they have been paid for.
    """
    waiting, tries, pace = deque(trials), Counter[Trial](), Pace(server)
    out: dict[Future[Reply], Trial] = {}
    fault: Exception | None = None
    with _client(server) as client, ThreadPoolExecutor(server.concurrency) as pool:
        while waiting or out:
            has_room = bool(waiting) and len(out) < int(pace.window)
            if has_room and not pace.seconds_to_wait:
                if permit():
                    trial = waiting.popleft()
                    out[pool.submit(_ask, client, server, prompt, trial, read)] = trial
                    tries[trial] += 1
                    pace.sent()
                else:
                    waiting.clear()
            elif not out:
                time.sleep(pace.seconds_to_wait)
            else:
                for request in wait(out, pace.seconds_to_wait if has_room else None, FIRST_COMPLETED).done:
                    trial, error = out.pop(request), request.exception()
                    if not isinstance(error, Exception):
                        pace.answered()
                        yield trial, request.result()
                    elif isinstance(error, TryLater) and tries[trial] < MAX_TRIES and not fault:
                        pace.failed(error, tries[trial])
                        waiting.appendleft(trial)
                    else:
                        fault = fault or error
                        waiting.clear()
    if isinstance(fault, TryLater):
        raise InferenceError(f"The endpoint failed {MAX_TRIES} times on one request. {fault}")
    if fault:
        raise fault


def _client(server: Server) -> httpx.Client:
    return httpx.Client(
        base_url=server.url,
        headers={"Authorization": f"Bearer {server.key}"} if server.key else {},
        timeout=TIMEOUT,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=server.concurrency),
        trust_env=server.url.startswith("https:"),  # A proxy could read the faces in plain HTTP.
    )


def _ask(client: httpx.Client, server: Server, prompt: str, trial: Trial, read: Callable[[str], bytes]) -> Reply:
    left, right = (_picture(read(name)) for name in trial)
    body = {**server.decoding, "model": server.model, "messages": messages(prompt, left, right), "stream": False}
    try:
        response = client.post("chat/completions", json=body)
    except httpx.RequestError as error:
        raise TryLater(f"It could not be reached ({type(error).__name__}).") from None
    if response.is_success:
        return _reply_in(response, server)
    # Servers quote keys and pictures back in their errors.
    words = response.text.replace(server.key, "[hidden]") if server.key else response.text
    words = " ".join(word for word in words.split() if ";base64," not in word)[:300]
    if response.status_code == 400 and any(code in response.text for code in FILTERED):
        return Reply("refused", words)
    cause = f"It answered {response.status_code}: {words or response.reason_phrase}"
    if (response.status_code in PASSING or response.is_server_error) and "insufficient_quota" not in response.text:
        seconds = response.headers.get("Retry-After", "")
        raise TryLater(cause, float(seconds) if seconds.isdecimal() else None)
    raise InferenceError(f"The endpoint turned the request down. {cause}")


def _reply_in(response: httpx.Response, server: Server) -> Reply:
    try:
        completion = Completion.model_validate_json(response.content)
    except ValidationError:
        raise TryLater("What it sent is not a chat completion. Check its address.") from None
    message, ending = completion.choices[0].message, completion.choices[0].finish_reason
    content = message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    declined = message.refusal or ending == "content_filter"
    choice = "refused" if declined else read_reply(text, cut_short=ending == "length")
    revision = "" if completion.model == server.model else completion.model or ""
    return Reply(choice, message.refusal or text, revision=revision)


def _picture(jpeg: bytes) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"}}
