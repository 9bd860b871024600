"""Plain SQL for the few paths where building querysets and instances costs more than the database does."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

ROWS_PER_STATEMENT = 500


def run_sql(statement: str, values: Iterable[Any] = ()) -> list[tuple[Any, ...]]:
    """Run a statement that both SQLite and PostgreSQL accept, and return any rows that it gives."""
    adapted = [connection.ops.adapt_datetimefield_value(v) if isinstance(v, datetime) else v for v in values]
    with connection.cursor() as cursor:
        cursor.execute(statement, adapted)
        return cursor.fetchall() if cursor.description else []


def placeholders(rows: int, columns: int) -> str:
    return ", ".join([f"({', '.join(['%s'] * columns)})"] * rows)


def insert_rows(
    model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]], using: str = DEFAULT_DB_ALIAS
) -> None:
    """Insert values that are already as the database wants them."""
    database, remaining = connections[using], iter(rows)
    start = f"INSERT INTO {model._meta.db_table} ({', '.join(map(database.ops.quote_name, columns))}) VALUES "
    with database.cursor() as cursor:
        while batch := list(islice(remaining, ROWS_PER_STATEMENT)):
            cursor.execute(start + placeholders(len(batch), len(columns)), list(chain(*batch)))
