"""Routes that Pairlab posts to and pays through by itself."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from studies.errors import Refusal
from studies.models import ZERO, Batch, Payment, Place
from studies.recruiting.credentials import Access, access_of
from studies.recruiting.route import PAY_SETTINGS, Route

THROTTLE_WAITS = (0.5, 1.0, 2.0, 4.0)
CONNECT_SECONDS, REPLY_SECONDS = 5, 20
LISTING_SETTINGS = (
    "account", *PAY_SETTINGS, "review_hours", "title", "description", "adult_content", "min_approval_rate",
    "min_approved", "exclude_studies",
)  # fmt: skip
Shape = TypeVar("Shape", bound=BaseModel)


class MarketError(Refusal):
    """A call that did not succeed. Its subclass says whether it may have taken effect."""


class Declined(MarketError):
    """The marketplace said no, and did nothing."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Unavailable(MarketError):
    """The call never got through, so nothing happened."""


class Throttled(Unavailable):
    pass


class Lost(MarketError):
    """No usable reply came. The call may or may not have taken effect."""


class Submission(NamedTuple):
    remote_id: str
    worker_id: str
    status: Place.Status
    receipt: str = ""
    was_handed_in: bool = False


@dataclass(frozen=True)
class Posting:
    """A batch as the marketplace has it. `unlisted` people are at work but in no list of submissions."""

    state: Literal["draft", "open", "paused", "over"]
    size: int
    unlisted: int = 0
    untouched: bool = False
    reward: Decimal = ZERO  # These two are zero where the marketplace does not say.
    place_cost: Decimal = ZERO


class Market(Route):
    batch_limit: int | None = None
    most_live: int | None = None
    using_up: tuple[Place.Status, ...] = Place.HANDED_IN
    shortest_rejection = 1
    changes_late = False  # Whether the researcher can change what an ended posting paid.
    # Whether a bonus that the marketplace does not list is certainly unpaid.
    lists_bonuses_at_once = False

    @cached_property
    def access(self) -> Access:
        return access_of(self.recruitment)

    def call(self, *arguments: Any, **named: Any) -> Any:
        """Only a throttled call is repeated here, since it certainly did nothing."""
        for wait in THROTTLE_WAITS:
            try:
                return self.request(*arguments, **named)
            except Throttled:
                time.sleep(wait)
        return self.request(*arguments, **named)

    def read(self, shape: type[Shape], reply: object) -> Shape:
        try:
            return shape.model_validate(reply)
        except ValidationError as error:
            part = ".".join(map(str, error.errors()[0]["loc"])) or "content"
            raise self.failure(0, f"its {part} is missing, or not as documented.") from None

    def ask(self, shape: type[Shape], *arguments: Any, **named: Any) -> Shape:
        return self.read(shape, self.call(*arguments, **named))

    def made_link(self, query: Mapping[str, str]) -> bool:
        return query.get("via") == str(self.recruitment.pk)

    def unreachable(self) -> Unavailable:
        return Unavailable(
            f"{self.site} cannot be reached at {self.access.endpoint}. If that lasts, move the study to "
            "another route (pause it first if it is collecting): its answers are kept."
        )

    def failure(self, status: int, detail: str, code: str = "") -> MarketError:
        """The error for a reply with this HTTP status."""
        detail = self.access.scrub(detail)[:500]
        if status == 429:
            return Throttled(f"{self.site} is limiting how often Pairlab may call it.")
        if status in (401, 403):
            return Unavailable(f"{self.site} did not accept the account's credentials: {detail}")
        if 400 <= status < 500 and status != 408:
            return Declined(f"{self.site} refused: {detail}", code)
        return Lost(f"{self.site} gave no usable reply: {detail}")

    def faults(self) -> dict[str, str]:
        recruitment, faults = self.recruitment, {}
        account = recruitment.account
        if not recruitment.study.simulated and (not account or account.marketplace != recruitment.route):
            faults["account"] = f"Choose one of the team's {self.site} accounts."
        if recruitment.reward <= 0:
            faults["reward"] = f"Work on {self.site} must be paid."
        return faults

    def listing(self) -> tuple[str, str]:
        """The title and description that people see."""
        recruitment = self.recruitment
        about = "body weight" if recruitment.study.dataset.trait == "bmi" else recruitment.study.dataset.trait
        return (
            recruitment.title or "Compare pairs of photos",
            recruitment.description
            or f"A research study of about {recruitment.minutes} minutes. You will see pairs of photos of "
            f"people and make a quick judgment of {about} for each.",
        )

    def keep_out(self) -> None:
        """Hide the study from those who may not take it, where the marketplace does not by itself."""

    def explain_bonus(self, place: Place, reason: str) -> None:
        """Tell the participant why they were paid, where the bonus itself could not."""

    @abstractmethod
    def request(self, *arguments: Any, **named: Any) -> Any:
        """Make one call, once, and raise a MarketError if it fails."""

    @abstractmethod
    def balance(self) -> tuple[Decimal, str]:
        """The funds available, and their currency."""

    @abstractmethod
    def create(self, batch: Batch) -> str: ...

    @abstractmethod
    def find(self, batch: Batch) -> str:
        """The id of a batch whose creation got no reply, or "" if there is none."""

    @abstractmethod
    def inspect(self, batch: Batch) -> Posting: ...

    @abstractmethod
    def grow(self, batch: Batch, posting: Posting) -> None:
        """Raise the posting's places to the batch's size."""

    @abstractmethod
    def start(self, batch: Batch, posting: Posting) -> None: ...

    @abstractmethod
    def halt(self, batch: Batch, posting: Posting, for_good: bool) -> None: ...

    @abstractmethod
    def submissions(self, batch: Batch) -> Iterator[Submission]: ...

    @abstractmethod
    def status(self, place: Place) -> Place.Status: ...

    @abstractmethod
    def approve(self, place: Place) -> None: ...

    @abstractmethod
    def reject(self, place: Place, reason: str, category: str) -> None: ...

    @abstractmethod
    def bonuses(self, place: Place) -> list[Decimal]: ...

    @abstractmethod
    def prepare_bonus(self, place: Place, payment: Payment) -> tuple[Callable[[], object], Decimal]:
        """The one call that moves the money, not yet made, and its fee."""
