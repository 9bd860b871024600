"""The ethics pack: one page of HTML that says what the settings make true, and marks the rest."""

from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles.finders import find
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext

from studies import recruiting
from studies.design.blocks import block_count
from studies.erasure.erase import BEYOND_REACH, requests_of
from studies.languages import catalogues
from studies.lifecycle.own_pairs import listed_pairs
from studies.lifecycle.pilot import barring
from studies.lifecycle.prepare import cell_capacity
from studies.lifecycle.screens import screen_context
from studies.models import Pair, Study
from studies.participation import texts
from studies.participation.dealing import asked_pairs
from studies.participation.quality import exclusion_rules
from studies.recruiting.market import Market
from studies.recruiting.route import https_host, to_cent
from studies.reports.ethics_screens import every_screen
from studies.scoring import contestants, endpoints


def ethics_pack(study: Study) -> str:
    """It shows drawn faces, never the dataset's photos, so it can be sent to anyone."""
    dataset, recruitment = study.dataset, recruiting.current(study)
    route, minutes = recruiting.route_of(recruitment), recruitment.minutes or texts.task_minutes(study)
    recruitment.minutes = minutes  # As its launch will set it.
    pilots = [(each, barring(recruiting.current(each), recruitment)) for each in study.pilots.all()]
    wording = texts.texts_of(study)
    with study.speaking():
        support = gettext(texts.SUPPORT)
    context = screen_context(study, recruitment) | {
        "study": study,
        "conditions": study.all_conditions,
        "brief": any(condition.exposure_ms for condition in study.all_conditions),
        "language": catalogues.locale_of(study.language).english_name,
        "direction": catalogues.locale_of(study.language).text_direction,
        "model_translated": bool(catalogues.shipped(study.language)),
        "dataset": dataset,
        "today": timezone.now(),
        "recruitment": recruitment,
        "site": route.site,
        "listing": route.listing() if isinstance(route, Market) else None,
        "redirect_host": https_host(recruitment.redirect_url),
        "earlier_routes": study.recruitments.filter(retired=True),
        "minutes": minutes,
        "hourly": to_cent(recruitment.reward * 60 / minutes, "ROUND_DOWN"),
        **_size(study),
        "rules": exclusion_rules(study),
        "pilots": pilots,
        "photos": dataset.photos.count(),
        "people": dataset.photos.values("person").distinct().count(),
        "minors": dataset.photos.filter(minor=True).count(),
        "photos_until": requests_of(dataset).filter(everyone=True).values_list("due_on", flat=True).last(),
        "about_weight": texts.about_weight(study, wording.question),
        "supports": support in wording.consent,
        "names_services": texts.SUPPORT in wording.consent,
        "public_url": settings.PAIRLAB_PUBLIC_URL,
        "bucket": "S3" in str(settings.STORAGES["default"]["BACKEND"]),
        "outside_models": endpoints.disclosures(study),
        "brings_results": any(contestant.is_brought for contestant in study.contestants.all()),
        "model_terms": contestants.terms_of_use(study),
        "beyond_reach": BEYOND_REACH,
        "screens": every_screen(study, recruitment),
        "task_style": Path(str(find("task/task.css"))).read_text(encoding="utf-8"),
    }
    return render_to_string("ethics/pack.html", context)


def _size(study: Study) -> dict[str, int]:
    """How many scored pairs, audit pairs and sittings the study has or, as a draft, will have."""
    if study.state != Study.State.DRAFT:
        pairs = study.pairs.filter(kind=Pair.Kind.SCORED).count()
        sittings = study.seats.filter(retired=False).count()
        return {"pairs": pairs, "audited": asked_pairs(study).count() - pairs, "sittings": sittings}
    pairs = len(listed_pairs(study)) if study.file else len(cell_capacity(study)) * study.per_cell
    if study.pilot_blocks:
        pairs = min(pairs, study.pilot_blocks * study.block_size)
    audited = 0
    if study.audit_people:
        column = study.audit_group.strip().lower()
        labels = {groups.get(column) for groups in study.dataset.photos.values_list("groups", flat=True)} - {"", None}
        audited = study.audit_pairs * max(0, len(labels) - 1)
    seats_per_block = study.answers_per_pair * len(study.all_conditions)
    sittings = block_count(pairs + audited, study.block_size) * seats_per_block
    return {"pairs": pairs, "audited": audited, "sittings": sittings}
