"""Finding participants and paying them: one interface over MTurk, Prolific and links."""

from studies.recruiting.budget import Spending, admit, spending
from studies.recruiting.identity import awaits_confirmation, identity_cautions, identity_sentence
from studies.recruiting.quotes import Quote
from studies.recruiting.route import HandOff, Visitor, task_url
from studies.recruiting.routes import current, hand_off, identify, reclaim, route_for, route_of, troubles, way_back
from studies.recruiting.setup import configure, options_of, use_stand_in

__all__ = [
    "HandOff", "Quote", "Spending", "Visitor", "admit", "awaits_confirmation", "configure", "current", "hand_off",
    "identify", "identity_cautions", "identity_sentence", "options_of", "reclaim", "route_for", "route_of", "spending",
    "task_url", "troubles", "use_stand_in", "way_back",
]  # fmt: skip
