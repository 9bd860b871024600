"""What participants read. A study's own text replaces the standard one."""

import hashlib
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from studies.design.planning import sitting_minutes
from studies.errors import Refusal
from studies.languages import catalogues, formats
from studies.models import Recruitment, Study

WEIGHT_WORDS = ("bmi", "weight", "mass", "fat", "adipos", "waist", "gewicht", "peso", "poids", "体重", "太")

PURPOSE = gettext_noop(
    "You will see pairs of photos of faces and answer one question about each pair: “%(question)s” The study "
    "compares people's judgments with a computer model's."
)
STORED = gettext_noop(
    "We store your choices, how long each took, time spent away from the page, your kind of device, the size of the "
    "photos on it, and any id that the site which sent you here gave us. A scrambled form of your network address is "
    "kept for about an hour, to limit automated entries. Your answers are kept indefinitely, and may be published and "
    "shared with other researchers without your id. Answers that seem inattentive may be left out of the results, "
    "which does not affect any pay."
)
RIGHTS = gettext_noop(
    "Taking part is voluntary. You can skip any pair, and you can withdraw from any screen, which deletes your "
    "answers; closing the page does not. Please do not copy or share the photos, or try to find out who is in them."
)
WEIGHT_NOTE = gettext_noop(
    "This task asks you to judge other people's body weight. If that could be distressing, for example because of an "
    "eating disorder, please feel free to decline."
)
# Translations name no services, and point to a doctor or a local counselling service.
SUPPORT = gettext_noop(
    "If you are worried about eating or body image, free support is available from Beat in the UK "
    "(beateatingdisorders.org.uk), ANAD in the US (anad.org) and Butterfly in Australia (butterfly.org.au), or from "
    "your doctor."
)
TWO_PEOPLE = gettext_noop("Each screen shows two people. %(question)s")
HOW_TO_ANSWER = gettext_noop(
    "Click or tap that person's photo, or press the left or right arrow key. Some pairs are hard: go with your first "
    "impression, and make your best guess."
)
AUTOMATION = gettext_noop(
    "To tell people from programs, we also store when photos were sent and answers arrived, and whether your browser "
    "says that it is automated or a script made your presses. We do not fingerprint your device."
)
MOTION = gettext_noop(
    "After the pairs comes a short check with moving dots, which do not flash. We store whether you passed it. You "
    "can leave it out; your answers may then not be used."
)
DEBRIEF = gettext_noop(
    "This study measures how well people can answer this question from a face alone, and how a computer model "
    "compares. Some pairs were very close, and nobody gets them all right. A face is a poor guide to any one person, "
    "and says nothing of their character or worth."
)


@dataclass(frozen=True)
class Texts:
    question: str
    consent: str
    instructions: str
    debrief: str
    contact: str


@dataclass(frozen=True)
class Consent:
    text: str

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]


def task_minutes(study: Study) -> int:
    """A generous estimate of one sitting's length, on which pay is judged."""
    return sitting_minutes(study.block_size + study.catch_trials + study.practice_trials)


def about_weight(study: Study, question: str) -> bool:
    return any(word in f"{study.dataset.trait} {question}".lower() for word in WEIGHT_WORDS)


def texts_of(study: Study) -> Texts:
    question = study.asked_question
    with study.speaking():
        consent = [_(PURPOSE) % {"question": question}, _(STORED), _(RIGHTS)]
        instructions = [_(TWO_PEOPLE) % {"question": question}, _(HOW_TO_ANSWER)]
        debrief = [_(DEBRIEF)]
        if about_weight(study, question):
            consent.append(f"{_(WEIGHT_NOTE)} {_(SUPPORT)}")
            debrief.append(_(SUPPORT))
    return Texts(
        question=question,
        consent=study.consent or _page(consent),
        instructions=study.instructions or _page(instructions),
        debrief=study.debrief or _page(debrief),
        contact=study.contact,
    )


def consent_of(study: Study, recruitment: Recruitment) -> Consent:
    """The consent page. All but its first part comes from the settings, so no wording can leave it out of date."""
    with study.speaking():
        paragraphs = [
            study.consent or texts_of(study).consent,
            f"{_time(study, recruitment)} {_pay(study, recruitment)}",
            screen_needed(study),
        ]
        if not study.earlier_rules:
            paragraphs.append(_checks(study, recruitment))
        if study.about_you:
            paragraphs.append(_("At the end there are optional questions about you. We store any replies too."))
        if study.ids_kept_until:
            erasure = _(
                "Your id will be erased on %(date)s, or once the study and its payments have ended, if that is later."
            )
            paragraphs.append(erasure % {"date": formats.day(study.ids_kept_until, study.language)})
        if study.approval:
            paragraphs.append(_("Ethics approval: %(approval)s") % {"approval": study.approval})
        if study.contact:
            paragraphs.append(_("Questions, or to have your data erased: %(contact)s") % {"contact": study.contact})
        if study.board_contact:
            paragraphs.append(_("Concerns or complaints: %(contact)s") % {"contact": study.board_contact})
    return Consent(_page(paragraphs))


def screen_needed(study: Study) -> str:
    """What the study asks of a participant's device, if anything."""
    if study.devices == Study.Devices.ANY and not study.least_photo_px:
        return ""
    with study.speaking():
        devices: dict[str, str] = {
            Study.Devices.COMPUTER: _("This study needs a laptop or desktop computer."),
            Study.Devices.NO_PHONE: _("This study needs a computer or a tablet."),
            Study.Devices.PHONE: _("This study needs a phone."),
        }
        needs = [devices[study.devices]] if study.devices in devices else []
        if study.least_photo_px:
            size = formats.number(study.least_photo_px, study.language)
            needs.append(_("Your screen must have room for two photos of %(size)s pixels each.") % {"size": size})
    return " ".join(needs)


def devices_allowed(study: Study) -> list[str]:
    """In the words with which the page reports a device."""
    allowed: dict[str, list[str]] = {
        Study.Devices.ANY: ["desktop", "tablet", "phone"],
        Study.Devices.COMPUTER: ["desktop"],
        Study.Devices.NO_PHONE: ["desktop", "tablet"],
        Study.Devices.PHONE: ["phone"],
    }
    return allowed[study.devices]


def screen_refusal(study: Study, device: object, px: object) -> str:
    """Why this screen will not do, or "" if it will."""
    right_kind = study.devices == Study.Devices.ANY or device in devices_allowed(study)
    large_enough = not study.least_photo_px or (isinstance(px, int) and px >= study.least_photo_px)
    return "" if right_kind and large_enough else screen_needed(study)


def _time(study: Study, recruitment: Recruitment) -> str:
    time = {"time": formats.minutes(recruitment.minutes or task_minutes(study), study.language)}
    if study.blocks_per_person > 1:
        return _("It takes about %(time)s for each set of pairs.") % time
    return _("It takes about %(time)s.") % time


def _pay(study: Study, recruitment: Recruitment) -> str:
    gains = [formats.money(recruitment.reward, recruitment.currency, study.language)] if recruitment.reward else []
    if study.credit or recruitment.route == Recruitment.Via.SONA:
        gains.append(study.credit or _("course credit through SONA"))
    if not gains:
        return _("It is unpaid.")
    reward = {"reward": formats.joined(gains, study.language)}
    if study.blocks_per_person > 1:
        return _("You receive %(reward)s for each set of pairs if you finish.") % reward
    return _("You receive %(reward)s if you finish.") % reward


def _checks(study: Study, recruitment: Recruitment) -> str:
    sentences = [_(AUTOMATION)]
    if recruitment.reward:
        sentences.append(_("Work that cannot have been done in this page may go unpaid."))
    if study.motion_check:
        sentences.append(_(MOTION))
    return " ".join(sentences)


def _page(paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))


def freeze(study: Study) -> None:
    """Store a launched study's texts, so that an upgrade cannot reword them, and each route's consent page."""
    launching = not study.consent_texts.exists()
    if launching and (fault := study.wording_fault()):
        raise Refusal(fault)
    frozen = vars(texts_of(study)) | {
        "launched_wording": {**catalogues.shipped(study.language), **study.launched_wording}
    }
    Study.objects.filter(pk=study.pk).update(**frozen)
    study.refresh_from_db(fields=list(frozen))
    for recruitment in study.recruitments.exclude(confirmed_at=None):
        consent = consent_of(study, recruitment)
        study.consent_texts.get_or_create(version=consent.version, text=consent.text)


def questions_about_you(study: Study) -> dict[str, list[str]]:
    """Each optional question with its choices; none means free text."""
    lines = ([part.strip() for part in line.split("|")] for line in study.about_you.splitlines())
    return {question: [choice for choice in choices if choice] for question, *choices in lines if question}
