"""What participants read. A study's own text replaces the standard one."""

import hashlib
from dataclasses import dataclass

from studies.design.planning import sitting_minutes
from studies.models import Study

WEIGHT_WORDS = ("bmi", "weight", "mass", "fat", "adipos", "waist")

CONSENT = """\
You will see pairs of photos of faces and answer one question about each pair: “{question}” The study compares \
people's judgments with a computer model's. It takes about {minutes} minutes.

We store your choices, how long each took, your kind of device, and any id that the site which sent you here gave \
us. A scrambled form of your network address is kept for a few hours, to limit automated entries. Published \
results do not identify you.

Taking part is voluntary. You can skip any pair, and you can withdraw from any screen, which deletes your answers. \
Please do not copy or share the photos, or try to find out who is in them."""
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

    @property
    def consent_version(self) -> str:
        return hashlib.sha256(f"{self.consent}\n{self.contact}".encode()).hexdigest()[:12]


def task_minutes(study: Study) -> int:
    """A generous estimate of one sitting's length, on which pay is judged."""
    return sitting_minutes(study.block_size + study.catch_trials + study.practice_trials)


def texts_of(study: Study) -> Texts:
    trait = study.dataset.trait.lower()
    usual = {"bmi": "Which person is more overweight?", "age": "Which person is older?"}
    question = study.question or usual.get(trait, f"Which person has the higher {trait}?")
    consent = CONSENT.format(question=question, minutes=task_minutes(study))
    debrief = DEBRIEF
    if any(word in f"{trait} {question.lower()}" for word in WEIGHT_WORDS):
        consent, debrief = f"{consent}\n\n{WEIGHT_NOTE} {SUPPORT}", f"{debrief}\n\n{SUPPORT}"
    return Texts(
        question=question,
        consent=study.consent or consent,
        instructions=study.instructions or INSTRUCTIONS.format(question=question),
        debrief=study.debrief or debrief,
        contact=study.contact,
    )


def freeze(study: Study) -> None:
    """Store the standard texts in the study at launch, so that an upgrade cannot reword a consent."""
    frozen = vars(texts_of(study))
    Study.objects.filter(pk=study.pk).update(**frozen)
    study.refresh_from_db(fields=list(frozen))


def questions_about_you(study: Study) -> dict[str, list[str]]:
    """Each optional question with its choices; none means free text."""
    lines = ([part.strip() for part in line.split("|")] for line in study.about_you.splitlines())
    return {question: [choice for choice in choices if choice] for question, *choices in lines if question}
