import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pairlab.settings")

app = Celery("pairlab")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
