"""Copy every table from one database to another, of the same kind or not."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import BooleanField, CharField, FloatField, ForeignKey, IntegerField, Model, TextField

from studies.models.sql import insert_rows

SNAPSHOT = "snapshot"
# Logins and lock-outs belong to one server, and a backup should not let anyone in.
NOT_COPIED = {"sessions", "axes"}
STORED_AS_READ = (BooleanField, CharField, FloatField, ForeignKey, IntegerField, TextField)


@contextmanager
def snapshot_database(path: Path) -> Iterator[str]:
    """Open a SQLite file as a second database, brought up to this release's tables, and yield its alias."""
    described = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    connections[SNAPSHOT] = DatabaseWrapper(connections.configure_settings({"default": described})["default"], SNAPSHOT)
    try:
        call_command("migrate", database=SNAPSHOT, verbosity=0, interactive=False, skip_checks=True)
        yield SNAPSHOT
    finally:
        connections[SNAPSHOT].close()
        del connections[SNAPSHOT]


@contextmanager
def one_moment(alias: str) -> Iterator[None]:
    """Make every read see the same moment, without holding up anyone who writes."""
    database = connections[alias]
    with database.cursor() as cursor:
        cursor.execute("BEGIN" if database.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def copy_tables(source: str, target: str) -> None:
    """Replace the target's rows, whole or not at all."""
    database = connections[target]
    every = apps.get_models(include_auto_created=True)
    models = [model for model in every if model._meta.app_label not in NOT_COPIED and not model._meta.proxy]
    with one_moment(source), transaction.atomic(target), database.cursor() as cursor:
        for statement in database.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for model in models:
            columns = [str(field.column) for field in model._meta.concrete_fields]
            insert_rows(model, columns, _rows(model, source, target), using=target)
        for statement in database.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _rows(model: type[Model], source: str, target: str) -> Iterator[list[Any]]:
    fields, database = model._meta.concrete_fields, connections[target]
    adapted = [(at, field) for at, field in enumerate(fields) if not isinstance(field, STORED_AS_READ)]
    rows = model._base_manager.using(source).order_by().values_list(*(field.attname for field in fields))
    for row in map(list, rows.iterator(2000)):
        for at, field in adapted:
            row[at] = field.get_db_prep_save(row[at], database)
        yield row
