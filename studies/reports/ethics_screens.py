"""The task's own screens, each with what the page's script would fill in."""

import io
from base64 import b64encode
from typing import Any

import numpy as np
from django.utils import timezone
from django.utils.translation import gettext

from studies import recruiting
from studies.languages import formats
from studies.lifecycle import screens
from studies.models import Recruitment, Sitting, Study
from studies.participation import motion, shapes
from studies.rehearsal.faces import draw_face


def every_screen(study: Study, recruitment: Recruitment) -> list[tuple[str, str]]:
    """Each screen that a participant of this study can meet, under its title."""
    context, words = screens.screen_context(study, recruitment), screens.script_words(study)
    brief = any(condition.exposure_ms for condition in study.all_conditions)
    faces = [_face(seed=0, build=-0.8), _face(seed=1, build=1.2)]
    first_pair = words["pair"] % {"number": 1, "total": study.block_size + study.catch_trials}
    with study.speaking():
        hand_off = recruiting.hand_off(recruitment, Sitting(pk=0, study=study))
        paused = gettext("This study is paused. Please try again later.")
    shown = []

    def add(title: str, name: str, folder: str = "screens", **filled: Any) -> None:
        filled |= {"name": name, "template": f"task/{folder}/{name}.html"}
        shown.append((title, screens.render(study, "ethics/screen.html", context | filled)))

    def add_trial(title: str, **filled: Any) -> None:
        filled = {"count": first_pair, "buttons": ["skip"]} | filled
        add(title, "trial", consented=True, **filled)

    if context["open_link"]:
        began = words["began"] % {"time": formats.day(timezone.now().date(), study.language)}
        add("If someone has used the link in this browser before", "who", message=began)
        add("Offered beside the consent page", "return_code", "parts", unfolded=True)
    add("Consent", "consent")
    if context["screen_needed"]:
        add("Above the consent page, if their screen will not do", "consent", unfit=True)
    add("Instructions", "instructions", consented=True, brief=brief)
    if study.practice_trials:
        count = words["practice"] % {"number": 1, "total": study.practice_trials}
        feedback = words["correct-right"]
        add_trial("A practice pair, once answered", count=count, pictures=faces, feedback=feedback, buttons=["next"])
        add("After practice", "ready", consented=True)
    if brief:
        add_trial("Before each briefly shown pair", fixating=True)
    add_trial("Each pair", pictures=faces)
    if context["shapes"]:
        add_trial(
            "A catch trial", question=words["star"], pictures=[_inline(shape) for shape in shapes.star_and_circle()]
        )
    add_trial("If a photo fails to load", feedback=words["notLoaded"], buttons=["retry", "unseen"])
    add("While the last answers are sent, if the connection drops", "saving", consented=True, status=words["offline"])
    if study.motion_check:
        add("Before the motion check", "motion", consented=True)
        count = words["clip"] % {"number": 1, "total": motion.CLIPS}
        add("The motion check, between clips", "dots", consented=True, count=count)
        add("If the first try fails", "motion", consented=True, second_try=True)
    if context["questions"]:
        add("Questions about the participant", "about", consented=True)
    another = study.blocks_per_person > 1 and not context["on_market"]
    add("Debrief", "finished", consented=True, hand_off=hand_off, another=another)
    add("On asking for their codes", "codes", "parts")
    add("On choosing to withdraw", "confirm", "parts")
    add("Until the withdrawal has reached the server", "withdrawing")
    add("After withdrawing", "withdrawn")
    add("After declining", "declined")
    add("If something goes wrong", "problem", message=words["reload"])
    add("If the study is full, paused or closed, or they have already taken part", "notice", message=paused)
    return shown


def _face(seed: int, build: float) -> str:
    picture, rng = io.BytesIO(), np.random.default_rng(seed)
    draw_face(build, "female", rng, rng).save(picture, "JPEG")
    return _inline(picture.getvalue())


def _inline(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
