from django.db import migrations, models
from django.db.models import F


def carry_over(apps, schema_editor):
    for study in apps.get_model("studies", "Study").objects.using(schema_editor.connection.alias):
        study.report_dirs = [study.out_dir] if study.report_dirs else []
        if study.closed_at:
            emptied_since = study.sittings.filter(finished_at__isnull=False, state__in=["withdrawn", "erased"]).count()
            erasures = study.amendments.filter(kind="erasure", at__gt=F("study__closed_at"), summary__contains="participant")
            unfilled = study.seats.filter(winner=None, retired=False).count()
            study.unfilled_at_close = max(0, unfilled - min(emptied_since, erasures.count() * study.blocks_per_person))
        study.save(update_fields=["report_dirs", "unfilled_at_close"])


class Migration(migrations.Migration):
    dependencies = [("studies", "0008_payment_moves_and_exports")]

    operations = [
        migrations.RenameField("study", "out_files", "report_dirs"),
        migrations.AlterField(
            "study",
            "report_dirs",
            models.JSONField(default=list, editable=False, help_text="Where `pairlab run` has left a report."),
        ),
        migrations.AddField(
            "study",
            "unfilled_at_close",
            models.PositiveIntegerField(default=0, editable=False, help_text="Seats, if it was closed short."),
        ),
        migrations.RunPython(carry_over),
    ]
