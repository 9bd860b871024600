"""Bring stored studies and sittings under the checks, leaving launched ones the rules that they began with."""

import secrets
from collections import Counter

from django.db import migrations
from django.db.models import F
from django.utils.crypto import salted_hmac

EARLIER_CATCH_TRIALS, CATCH_TRIALS = 4, 7
OUT_OF_THE_WAY = 10_000


def bring_forward(apps, schema_editor):
    def rows(model):
        return apps.get_model("studies", model).objects.using(schema_editor.connection.alias)

    for study in rows("Study").all():
        study.secret = secrets.token_hex(16)
        trials = rows("Trial").filter(seat__study=study)
        if study.launched_at:
            study.earlier_rules, study.catch_kind, study.min_judged_share = True, "faces", 0
            study.motion_check = study.exclude_automated = False
            trials.exclude(catch_answer="").update(void=False)  # A catch pair that was lost becomes two shapes.
            update_sittings(study, rows)
        elif study.state == "ready":
            trials.exclude(catch_answer="").update(pair=None)
            rows("Pair").filter(study=study, kind="catch").delete()
            shuffle(trials, schema_editor.connection)
        elif study.catch_trials == EARLIER_CATCH_TRIALS:
            study.catch_trials = CATCH_TRIALS
        study.save()
    rows("Participant").filter(sittings__finished_at__isnull=False).update(described=True)


def update_sittings(study, rows):
    catches = rows("Answer").filter(sitting__study=study, choice__in=["left", "right"]).exclude(trial__catch_answer="")
    failed = Counter(catches.exclude(choice=F("trial__catch_answer")).values_list("sitting", flat=True))
    sittings = list(rows("Sitting").filter(study=study))
    for sitting in sittings:
        sitting.secret = secrets.token_hex(16)
        # The code that its participant was given.
        code = salted_hmac("pairlab.personal-code", str(sitting.pk), algorithm="sha256")
        sitting.pay_code = code.hexdigest()[:10].upper()
        if sitting.state == "excluded":
            tolerated = {
                "failed-catch": failed[sitting.pk] <= study.max_failed_catches,
                "away": not study.exclude_away,
                "unconfirmed": True,
            }
            # An erasure may have taken the catch answers that excluded it.
            sitting.excluded_by = [flag for flag in sitting.flags if not tolerated.get(flag)] or ["failed-catch"]
    rows("Sitting").bulk_update(sittings, ["secret", "pay_code", "excluded_by"], batch_size=200)


def shuffle(trials, connection):
    """Seats were ordered by the seed alone, which made one answer key serve every study."""
    seats = {}
    for trial_id, seat_id in trials.values_list("pk", "seat"):
        seats.setdefault(seat_id, []).append(trial_id)
    trials.update(position=F("position") + OUT_OF_THE_WAY)
    with connection.cursor() as cursor:
        for trial_ids in seats.values():
            secrets.SystemRandom().shuffle(trial_ids)
            cursor.executemany("UPDATE studies_trial SET position = %s WHERE id = %s", list(enumerate(trial_ids)))


class Migration(migrations.Migration):
    dependencies = [("studies", "0005_checks_on_sittings")]
    operations = [migrations.RunPython(bring_forward, migrations.RunPython.noop)]
