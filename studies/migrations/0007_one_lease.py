import django.utils.timezone
from django.db import migrations, models

FREE_AT = models.DateTimeField(default=django.utils.timezone.now, help_text="When its worker's lease ends.")


class Migration(migrations.Migration):
    dependencies = [("studies", "0006_rules_of_stored_studies")]

    operations = [
        migrations.RemoveIndex("job", "open_jobs"),
        migrations.RenameField("job", "alive_at", "free_at"),
        migrations.RenameField("job", "attempt", "attempts"),
        migrations.AlterField("job", "free_at", FREE_AT.clone()),
        migrations.AlterField("chunk", "free_at", FREE_AT.clone()),
        migrations.AlterField("job", "attempts", models.PositiveIntegerField(default=0)),
        migrations.AddField(
            "job", "failures", models.PositiveSmallIntegerField(default=0, help_text="Attempts that ended in an error.")
        ),
        migrations.AddField(
            "job",
            "unanswered",
            models.PositiveSmallIntegerField(default=0, help_text="Attempts whose worker never reported."),
        ),
        migrations.AlterField(
            "job",
            "state",
            models.CharField(
                choices=[("open", "Open"), ("done", "Done"), ("failed", "Failed")], default="open", max_length=10
            ),
        ),
        migrations.AddIndex("job", models.Index(condition=models.Q(state="open"), fields=["free_at"], name="open_jobs")),
        migrations.RunSQL("UPDATE studies_job SET state = 'open' WHERE state IN ('waiting', 'running')"),
    ]
