import io
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from django.db import connection

from studies import recruiting
from studies.lifecycle.consequences import PREVIEW, Unconfirmed
from studies.lifecycle.recruit import sync
from studies.models import Pair
from studies.rehearsal.participants import TaskClient
from tests.admin.conftest import owner, quiet_heartbeat, team  # noqa: F401
from tests.factories import complete
from tests.recruiting.conftest import market, mturk, prolific, public_site, world  # noqa: F401
from tests.recruiting.worlds import LinkWorld
from tests.scoring.conftest import enter  # noqa: F401


@pytest.fixture
def visit(http):
    """Arrive at a study whose link takes an `id`, or none."""
    return lambda study, who="": TaskClient(http, f"{recruiting.task_url(study)}?id={who}").arrive()


def fill(study, visit, prefix="filler"):
    """Send new people until the study closes itself."""
    for number in range(200):
        sync(study)
        study.refresh_from_db()
        if study.state == "closed":
            return
        complete(visit(study, f"{prefix}-{number}"))
    pytest.fail("The study never closed.")


def foreseen(change, *arguments, **named):
    with pytest.raises(Unconfirmed) as shown:
        change(*arguments, confirmed=PREVIEW, **named)
    return shown.value.consequences


def agreed(change, *arguments, **named):
    """See a change's consequences, confirm them, and return them."""
    consequences = foreseen(change, *arguments, **named)
    change(*arguments, confirmed=consequences.token, **named)
    return consequences


def confirm_page(client, address, sent):
    """Send a form, then press the button that confirms its consequences."""
    token = client.post(address, sent).context["consequences"].token
    return client.post(address, sent | {"token": token}, follow=True)


def an_id(route, number):
    """In the form that the route takes."""
    return LinkWorld.ID_FORMS.get(route, "A{:05}").format(number)


def cells(study):
    return Counter(study.pairs.filter(kind=Pair.Kind.SCORED).values_list("category", "bin_low"))


def busiest_photo(study):
    pairs = study.pairs.filter(kind=Pair.Kind.SCORED).order_by("pk")
    return Counter(photo for pair in pairs for photo in (pair.photo_a, pair.photo_b)).most_common(1)[0][0]


def unpacked(name, content):
    yield name, name.encode() + content
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from unpacked(f"{name}/{member}", archive.read(member))


def contents(path):
    if "sqlite3" not in path.name:
        return path.read_bytes()
    # Closing a database's file in this process would drop SQLite's locks on it.
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout


def traces(needles, *folders):
    """Where any of these bytes are: in the folders, archives opened, and in the database's own files."""
    places = {}
    for path in (path for folder in folders for path in Path(folder).rglob("*") if path.is_file()):
        places |= dict(unpacked(str(path), contents(path)))
    if connection.vendor == "sqlite":
        name = Path(connection.settings_dict["NAME"])
        places |= {path.name: contents(path) for path in name.parent.glob(f"{name.name}*")}
    else:
        with connection.cursor() as cursor:
            cursor.execute("CHECKPOINT")
            cursor.execute(
                """SELECT relname, pg_read_binary_file(pg_relation_filepath(class.oid)) FROM pg_class class
                   JOIN pg_namespace space ON space.oid = relnamespace
                   WHERE nspname IN ('public', 'pg_toast') AND relkind IN ('r', 'i', 't') AND class.oid >= 16384"""
            )
            places |= {name: bytes(content) for name, content in cursor.fetchall()}
    wanted = [needle.encode() if isinstance(needle, str) else needle for needle in needles]
    return {(name, needle[-40:]) for name, content in places.items() for needle in wanted if needle in content}
