"""Checks on everything that a launch depends on. Each says what it found, or refuses with the remedy."""

import secrets
import shutil
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

import httpx
from django.conf import settings
from django.core import checks
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Q
from django.utils import timezone

from pairlab.reach import Reach
from studies import recruiting
from studies.errors import Refusal
from studies.jobs.waking import send_after_commit
from studies.lifecycle import launch
from studies.lifecycle.addresses import prove_reachable, require_posted_address
from studies.lifecycle.failures import missing_pictures
from studies.models import Chunk, Heartbeat, Recruitment, Study
from studies.operations.identity import site_id
from studies.recruiting.route import is_public
from studies.scoring import abilities
from studies.scoring import control as scoring

MIN_FREE_BYTES = 10**9
RECENTLY = timedelta(seconds=60)
SCORING_REPLY_SECONDS = 20

Check = Callable[[], str]


def database() -> str:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Refusal("Its tables are missing or out of date. Run `pairlab migrate`, or start `pairlab serve`.")
    return f"{connection.display_name}, up to date"


def store() -> str:
    name = default_storage.save(f"doctor-{secrets.token_hex(8)}", ContentFile(b"x"))
    default_storage.open(name).close()
    default_storage.delete(name)
    return "photos can be written and read"


def disk() -> str:
    free = shutil.disk_usage(settings.PAIRLAB_HOME).free
    if free < MIN_FREE_BYTES:
        raise Refusal(f"Only {free / 1e6:,.0f} MB is free under {settings.PAIRLAB_HOME}. Make room.")
    return f"{free / 1e9:,.0f} GB free"


def broker() -> str:
    from pairlab.celery import app

    with app.connection_for_write() as link:
        link.ensure_connection(max_retries=0)
        return link.transport_cls


def web() -> str:
    return _reach(settings.PAIRLAB_LOCAL_URL)


def sweep() -> str:
    if not Heartbeat.heard(Heartbeat.SWEEP, RECENTLY):
        raise Refusal("None has run for a minute, so nobody would be paid. Start the worker and the scheduler.")
    return "the worker and the scheduler are running"


def scoring_worker() -> str:
    send_after_commit("studies.score")
    deadline = time.monotonic() + SCORING_REPLY_SECONDS
    busy = Chunk.objects.filter(state=Chunk.State.OPEN, free_at__gt=timezone.now())
    while not (Heartbeat.heard(Heartbeat.SCORING, RECENTLY) or busy.exists()):
        if time.monotonic() > deadline:
            raise Refusal("No scoring worker answered. Start one.")
        time.sleep(0.5)
    if cause := abilities.shortfall(Chunk.objects.all()):
        raise Refusal(cause)
    return "a worker answers"


def public_address() -> str:
    url = settings.PAIRLAB_PUBLIC_URL
    if not url:
        return "none, so only links opened on this machine work. Others need --room or --public-url"
    if Reach.of_last_site(settings.PAIRLAB_HOME).room_address:
        return f"{_reach(url)}, on the local network only"
    if not is_public(url):
        raise Refusal(f"{url} is not a public HTTPS address, which every marketplace needs.")
    return _reach(url)


def security() -> str:
    admin_is_public = settings.PAIRLAB_PUBLIC_URL.startswith("https:") and not settings.PAIRLAB_TASK_ONLY
    found = checks.run_checks(include_deployment_checks=admin_is_public)
    if found:
        raise Refusal(" ".join(str(each.msg) for each in found))
    return "Django's checks pass"


def study(which: Study) -> str:
    faults = [*recruiting.troubles(which), scoring.status(which).error]
    if which.state != Study.State.CLOSED:
        faults.append(missing_pictures(which))
    if any(faults):
        raise Refusal(" ".join(filter(None, faults)))
    if which.state != Study.State.CLOSED:
        launch.require_showable(which)
        require_posted_address(which)
        prove_reachable(which)
    if not launch.awaits_launch(which):
        return which.state
    launch.quote(which)
    return "ready to launch"


SERVICES: dict[str, Check] = {
    "database": database,
    "store": store,
    "disk": disk,
    "broker": broker,
    "web": web,
    "sweep": sweep,
    "scoring": scoring_worker,
    "address": public_address,
    "security": security,
}


def study_checks() -> dict[str, Check]:
    over = Q(state=Study.State.CLOSED) & ~Q(pk__in=Recruitment.objects.exclude(error="").values("study"))
    under_way = Study.objects.filter(simulated=False).exclude(over | Q(state=Study.State.DRAFT)).order_by("pk")
    return {f"study {each.pk}, {each}": partial(study, each) for each in under_way}


def _reach(url: str) -> str:
    try:
        reply = httpx.get(f"{url}/health", timeout=10, trust_env=url.startswith("https:"))
    except httpx.HTTPError as error:
        raise Refusal(f"Nothing answers at {url} ({error}). Start the site, and check its address.") from error
    if reply.is_error or site_id() not in reply.text:
        raise Refusal(f"{url} answers, but not as this site with its database up (HTTP {reply.status_code}).")
    return url
