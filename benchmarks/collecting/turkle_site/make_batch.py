"""A batch of 900 pairs, 20 to a task, for three people each. Prints its id and its people's session keys."""

import json
import sys

import django

django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.test import Client  # noqa: E402
from turkle.models import Batch, Project, Task  # noqa: E402

template = "".join(f'<img src="${{left{n}}}"><img src="${{right{n}}}"><input name="choice{n}">' for n in range(20))
project = Project.objects.create(name="Pairs", html_template=template, assignments_per_task=3)
batch = Batch.objects.create(project=project, name="Pairs", assignments_per_task=3, published=True)
for task in range(45):
    photos = {f"{side}{n}": f"{task}-{n}-{side}.jpg" for n in range(20) for side in ("left", "right")}
    Task.objects.create(batch=batch, input_csv_fields=photos)
keys = []
for number in range(int(sys.argv[1])):
    client = Client()
    client.force_login(
        User.objects.create(username=f"{batch.pk}-{number}"), "django.contrib.auth.backends.ModelBackend"
    )
    keys.append(client.cookies["sessionid"].value)
print(json.dumps([batch.pk, keys]))
