"""Finding participants and paying them: one interface over MTurk, Prolific and links."""

from studies.recruiting.budget import Spending, admit, spending
from studies.recruiting.quotes import Quote
from studies.recruiting.route import HandOff, Visitor, task_url
from studies.recruiting.routes import current, hand_off, identify, reclaim, route_of
from studies.recruiting.setup import configure, options_of, use_stand_in

__all__ = [
    "HandOff", "Quote", "Spending", "Visitor", "admit", "configure", "current", "hand_off", "identify",
    "options_of", "reclaim", "route_of", "spending", "task_url", "use_stand_in",
]  # fmt: skip
