"""The ethics pack: one page of HTML that says what the settings make true, and marks the rest."""

import io
import re
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from django.contrib.staticfiles.finders import find
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from studies import recruiting
from studies.design.blocks import block_count
from studies.erasure.erase import BEYOND_REACH, requests_of
from studies.lifecycle.pilot import barring
from studies.lifecycle.prepare import cell_capacity
from studies.models import Pair, Recruitment, Study
from studies.participation import texts
from studies.participation.dealing import asked_pairs
from studies.participation.quality import exclusion_rules
from studies.recruiting.market import Market
from studies.recruiting.route import https_host, to_cent
from studies.rehearsal.faces import draw_face

SECTION = re.compile(r'<(?:section|dialog) id="(\w+)"[^>]*>(.*?)</(?:section|dialog)>', re.DOTALL)
HIDDEN_BUTTON = re.compile(r"<button[^>]* hidden>.*?</button>")
NOT_LOADED = "A photo did not load. That is not your fault, and won’t count against you."
WITHDRAW = '<footer><button class="quiet">Withdraw from the study</button></footer>'


def ethics_pack(study: Study) -> str:
    """It shows drawn faces, never the dataset's photos, so it can be sent to anyone."""
    dataset, recruitment = study.dataset, recruiting.current(study)
    route, minutes = recruiting.route_of(recruitment), recruitment.minutes or texts.task_minutes(study)
    recruitment.minutes = minutes  # As its launch will set it.
    if study.state == Study.State.DRAFT:
        pairs = len(cell_capacity(study)) * study.per_cell
        pairs = min(pairs, study.pilot_blocks * study.block_size or pairs)
        groups = {
            each.get(study.audit_group.strip().lower()) for each in dataset.photos.values_list("groups", flat=True)
        }
        audited = study.audit_pairs * max(0, len(groups - {"", None}) - 1) * study.audit_people
        sittings = block_count(pairs + audited, study.block_size) * study.answers_per_pair
    else:
        pairs, sittings = study.pairs.filter(kind=Pair.Kind.SCORED).count(), study.seats.filter(retired=False).count()
        audited = asked_pairs(study).count() - pairs
    pilots = [(each, barring(recruiting.current(each), recruitment)) for each in study.pilots.all()]
    wording = texts.texts_of(study)
    context = texts.page_context(study, recruitment) | {
        "dataset": dataset,
        "today": timezone.now(),
        "recruitment": recruitment,
        "site": route.site,
        "on_market": isinstance(route, Market),
        "listing": route.listing() if isinstance(route, Market) else None,
        "anonymous": getattr(route, "anonymous", False),
        "redirect_host": https_host(recruitment.redirect_url),
        "earlier_routes": study.recruitments.filter(retired=True),
        "minutes": minutes,
        "hourly": to_cent(recruitment.reward * 60 / minutes, "ROUND_DOWN"),
        "pairs": pairs,
        "audited": audited,
        "sittings": sittings,
        "rules": exclusion_rules(study),
        "pilots": pilots,
        "photos": dataset.photos.count(),
        "people": dataset.photos.values("person").distinct().count(),
        "minors": dataset.photos.filter(minor=True).count(),
        "photos_until": requests_of(dataset).filter(everyone=True).values_list("due_on", flat=True).last(),
        "about_weight": texts.about_weight(study, wording.question),
        "supports": texts.SUPPORT in wording.consent,
        "public_url": settings.PAIRLAB_PUBLIC_URL,
        "bucket": "S3" in str(settings.STORAGES["default"]["BACKEND"]),
        "beyond_reach": BEYOND_REACH,
        "screens": _screens(study, recruitment),
        "task_style": Path(str(find("task/task.css"))).read_text(encoding="utf-8"),
    }
    return render_to_string("ethics/pack.html", context)


def _screens(study: Study, recruitment: Recruitment) -> list[tuple[str, str]]:
    """Cut from the task's own page, with what its script would fill in."""
    context: dict[str, Any] = texts.page_context(study, recruitment) | {"start": {}}
    cut = dict(SECTION.findall(render_to_string("task/task.html", context)))

    def pair(count: str, button: str, feedback: str = "", shown: bool = True) -> str:
        html = re.sub(f'(id="(?:{button})"[^>]*) hidden', r"\1", cut["trial"])
        html = html.replace('polite">', f'polite">{count}').replace('status">', f'status">{feedback}')
        for seed, build in enumerate([-0.8, 1.2] if shown else []):
            html = html.replace(
                '"frame"></span>', f'"frame"><img alt="A drawn face" src="{_face(seed, build)}"></span>', 1
            )
        return html

    practice, most = study.practice_trials, study.block_size + study.catch_trials
    if not practice:
        cut["instructions"] = re.sub('<p id="practice-note">.*?</p>', "", cut["instructions"])
    screens = {
        "Consent": cut["consent"],
        "Instructions": cut["instructions"] + WITHDRAW,
        "A practice pair, once answered": practice
        and pair(f"Practice 1 of {practice}", "next", "Correct: it is the person on the right.") + WITHDRAW,
        "After practice": practice and cut["ready"] + WITHDRAW,
        "Each pair": pair(f"Pair 1 of {most}", "skip") + WITHDRAW,
        "If a photo fails to load": pair(f"Pair 1 of {most}", "retry|unseen", NOT_LOADED, shown=False) + WITHDRAW,
        "While the last answers are sent": cut["saving"] + WITHDRAW,
        "Questions about the participant": "about" in cut and cut["about"] + WITHDRAW,
        "Debrief": cut["finished"] + _way_out(study, recruitment) + WITHDRAW,
        "On choosing to withdraw": cut["confirm"],
        "After withdrawing": cut["withdrawn"],
        "After declining": cut["declined"],
        "If something goes wrong": cut["problem"].replace(
            'text">', 'text">Reload the page to carry on where you were.'
        ),
        "If the study is full, paused or closed, or they have already taken part": re.findall(
            "<section>(.*)</section>",
            render_to_string(
                "task/notice.html", context | {"message": "This study is paused. Please try again later."}
            ),
            re.DOTALL,
        )[0],
    }
    # The templates have escaped the study's own words.
    return [(name, mark_safe(HIDDEN_BUTTON.sub("", html))) for name, html in screens.items() if html]


def _way_out(study: Study, recruitment: Recruitment) -> str:
    hand_off = recruiting.hand_off(recruitment, study.sittings.model(pk=0))
    code = "<p>Your completion code: <strong>XXXXXXXX</strong></p>" if hand_off.code else ""
    button = {"form": "Submit to", "redirect": "Return to"}.get(hand_off.kind)
    back = format_html('<button class="primary">{} {}</button> ', button, hand_off.site) if button else ""
    return code + back + "<button>Do another set</button>" * (study.blocks_per_person > 1 and not recruitment.account)


def _face(seed: int, build: float) -> str:
    picture, rng = io.BytesIO(), np.random.default_rng(seed)
    draw_face(build, "female", rng, rng).save(picture, "JPEG")
    return f"data:image/jpeg;base64,{b64encode(picture.getvalue()).decode()}"
