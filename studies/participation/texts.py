"""What participants read. A study's own text replaces the standard one."""

import hashlib
from dataclasses import dataclass

from studies.design.planning import sitting_minutes
from studies.models import Recruitment, Study

WEIGHT_WORDS = ("bmi", "weight", "mass", "fat", "adipos", "waist")

CONSENT = """\
You will see pairs of photos of faces and answer one question about each pair: “{question}” The study compares \
people's judgments with a computer model's.

We store your choices, how long each took, time spent away from the page, your kind of device, and any id that the \
site which sent you here gave us. A scrambled form of your network address is kept for about an hour, to limit \
automated entries. Your answers are kept indefinitely, and may be published and shared with other researchers \
without your id. Answers that seem inattentive may be left out of the results, which does not affect any pay.

Taking part is voluntary. You can skip any pair, and you can withdraw from any screen, which deletes your answers; \
closing the page does not. Please do not copy or share the photos, or try to find out who is in them."""
WEIGHT_NOTE = """\
This task asks you to judge other people's body weight. If that could be distressing, for example because of an \
eating disorder, please feel free to decline."""
SUPPORT = """\
If you are worried about eating or body image, free support is available from Beat in the UK \
(beateatingdisorders.org.uk), ANAD in the US (anad.org) and Butterfly in Australia (butterfly.org.au), or from \
your doctor."""
INSTRUCTIONS = """\
Each screen shows two people. {question}

Click or tap that person's photo, or press the left or right arrow key. Some pairs are hard: go with your first \
impression, and make your best guess."""
DEBRIEF = """\
This study measures how well people can answer this question from a face alone, and how a computer model compares. \
Some pairs were very close, and nobody gets them all right. A face is a poor guide to any one person, and says \
nothing of their character or worth."""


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
    trait = study.dataset.trait.lower()
    usual = {"bmi": "Which person is more overweight?", "age": "Which person is older?"}
    question = study.question or usual.get(trait, f"Which person has the higher {trait}?")
    consent = CONSENT.format(question=question)
    debrief = DEBRIEF
    if about_weight(study, question):
        consent, debrief = f"{consent}\n\n{WEIGHT_NOTE} {SUPPORT}", f"{debrief}\n\n{SUPPORT}"
    return Texts(
        question=question,
        consent=study.consent or consent,
        instructions=study.instructions or INSTRUCTIONS.format(question=question),
        debrief=study.debrief or debrief,
        contact=study.contact,
    )


def consent_of(study: Study, recruitment: Recruitment) -> Consent:
    """The consent page. Time, pay and contacts come from the settings, so no wording can leave them out of date."""
    minutes = recruitment.minutes or task_minutes(study)
    credit = study.credit or ("course credit through SONA" if recruitment.route == Recruitment.Via.SONA else "")
    gains = " and ".join(filter(None, [recruitment.money(recruitment.reward) if recruitment.reward else "", credit]))
    each = " for each set of pairs" if study.blocks_per_person > 1 else ""
    pay = f"You receive {gains}{each} if you finish." if gains else "It is unpaid."
    until = study.ids_kept_until
    paragraphs = [
        texts_of(study).consent,
        f"It takes about {minutes} minute{'s' * (minutes != 1)}{each}. {pay}",
        study.about_you and "At the end there are optional questions about you. We store any replies too.",
        f"Your id will be erased on {until.day} {until:%B %Y}, or once the study and its payments have ended, if "
        "that is later." if until else "",
        study.approval and f"Ethics approval: {study.approval}",
        study.contact and f"Questions, or to have your data erased: {study.contact}",
        study.board_contact and f"Concerns or complaints: {study.board_contact}",
    ]  # fmt: skip
    return Consent("\n\n".join(filter(None, paragraphs)))


def freeze(study: Study) -> None:
    """Store a launched study's texts, so that an upgrade cannot reword them, and each route's consent page."""
    frozen = vars(texts_of(study))
    Study.objects.filter(pk=study.pk).update(**frozen)
    study.refresh_from_db(fields=list(frozen))
    for recruitment in study.recruitments.exclude(confirmed_at=None):
        consent = consent_of(study, recruitment)
        study.consent_texts.get_or_create(version=consent.version, text=consent.text)


def questions_about_you(study: Study) -> dict[str, list[str]]:
    """Each optional question with its choices; none means free text."""
    lines = ([part.strip() for part in line.split("|")] for line in study.about_you.splitlines())
    return {question: [choice for choice in choices if choice] for question, *choices in lines if question}


def page_context(study: Study, recruitment: Recruitment) -> dict[str, object]:
    """What the task's screens are rendered from, for participants and for the ethics pack alike."""
    return {
        "study": study,
        "texts": texts_of(study),
        "consent": consent_of(study, recruitment),
        "questions": questions_about_you(study).items(),
    }
