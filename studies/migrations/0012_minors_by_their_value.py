from django.db import migrations


def mark_minors(apps, schema_editor):
    """Where the trait is age and its column had another name, nobody was marked as under 18."""
    datasets = apps.get_model("studies", "Dataset").objects.using(schema_editor.connection.alias)
    for dataset in datasets.filter(trait="age"):
        young = dataset.photos.filter(value__lt=18).values("person")
        if dataset.photos.filter(person__in=young, minor=False).update(minor=True, pairable=dataset.guardian_consent):
            dataset.summary["minors"] = dataset.photos.filter(minor=True).count()
            dataset.save(update_fields=["summary"])


class Migration(migrations.Migration):
    dependencies = [("studies", "0011_models_that_answer")]

    operations = [migrations.RunPython(mark_minors, migrations.RunPython.noop)]
