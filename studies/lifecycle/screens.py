"""The task's screens, for a participant's page and for the ethics pack alike."""

from typing import Any

from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from studies import recruiting
from studies.languages import catalogues
from studies.models import Recruitment, Study
from studies.participation import texts
from studies.recruiting.market import Market

SCREENS = (
    "who", "consent", "instructions", "trial", "ready", "saving", "motion", "dots", "about", "finished",
    "withdrawing", "withdrawn", "declined", "notice", "problem",
)  # fmt: skip


def screen_templates(study: Study) -> dict[str, str]:
    unused = () if texts.questions_about_you(study) else ("about",)
    return {name: f"task/screens/{name}.html" for name in SCREENS if name not in unused}


def screen_context(study: Study, recruitment: Recruitment) -> dict[str, Any]:
    route = recruiting.route_of(recruitment)
    with study.speaking():
        way_back = recruiting.way_back(recruitment)
    return {
        "texts": texts.texts_of(study),
        "consent": texts.consent_of(study, recruitment),
        "questions": texts.questions_about_you(study).items(),
        "screen_needed": texts.screen_needed(study),
        "shapes": study.catch_trials and study.catch_kind == Study.CatchKind.SHAPES,
        "open_link": getattr(route, "anonymous", False),
        "on_market": isinstance(route, Market),
        "way_back": way_back,
    }


def render(study: Study, template: str, context: dict[str, Any]) -> str:
    direction = catalogues.locale_of(study.language).text_direction
    with study.speaking(html=True):
        return render_to_string(template, {"study": study, "direction": direction} | context)


def script_words(study: Study) -> dict[str, str]:
    """What the page's script writes into the screens."""
    with study.speaking():
        return {
            "question": study.asked_question,
            "star": _("Choose the star."),
            "practice": _("Practice %(number)s of %(total)s"),
            "pair": _("Pair %(number)s of %(total)s"),
            "clip": _("%(number)s / %(total)s"),
            "correct-left": _("Correct: it is the person on the left."),
            "correct-right": _("Correct: it is the person on the right."),
            "wrong-left": _("Not this time: it is the person on the left."),
            "wrong-right": _("Not this time: it is the person on the right."),
            "loading": _("Loading the photos…"),
            "notLoaded": _("A photo did not load. That is not your fault."),
            "tooSmall": _("The photos need more room. Make the window larger, or turn your device."),
            "interrupted": _("The last pair was interrupted, and can’t be shown twice. It has been passed over."),
            "elsewhere": _("You have also answered in another window. The first answer to each pair stands."),
            "offline": _("The connection has dropped. Keep this page open: it will catch up when you are online."),
            "reload": _("Reload the page to carry on where you were."),
            "began": _("Someone began this study in this browser on %(time)s. Was that you?"),
            "noSuchCode": _("Nobody in this study has that code. Please check it."),
            "oldBrowser": _("This browser is too old for the study. Please update it, or use another."),
            "tick": _("Tick this box to take part."),
        }
