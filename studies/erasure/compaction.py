"""Make a database let go of deleted rows, which it otherwise keeps in its files."""

import time

from django.db import connection
from django.db.backends.utils import CursorWrapper

from studies.errors import Refusal

# Large and busy, and holding no name, value or picture, so not worth the lock that a rewrite takes.
NOT_REWRITTEN = {"studies_answer", "studies_trial", "studies_seat"}
WAIT_SECONDS = 60
# A writer in any database of the server holds rows back, and so does a reader in this one.
OLDER_TRANSACTIONS = """
    SELECT pg_snapshot_xmin(pg_current_snapshot()) <= %(mark)s::xid8 OR EXISTS (
        SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND age(backend_xmin) >= age(%(mark)s::xid8::xid)
    )
"""


def compact() -> None:
    """Call it outside any transaction."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            if cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise Refusal("Something is still reading the database's log, so it cannot be emptied yet.")
            return
        _outlast_older_transactions(cursor)
        # Everyone queues behind a rewrite that is waiting for its lock, so it gives up soon and is tried again.
        cursor.execute("SET lock_timeout = '3s'")
        try:
            for table in connection.introspection.table_names(cursor):
                if table.startswith("studies_"):
                    full = "" if table in NOT_REWRITTEN else "FULL, "
                    cursor.execute(f"VACUUM ({full}ANALYZE) {connection.ops.quote_name(table)}")
        finally:
            cursor.execute("RESET lock_timeout")


def _outlast_older_transactions(cursor: CursorWrapper) -> None:
    """A rewrite copies every deleted row that a transaction still running could see."""
    cursor.execute("SELECT pg_current_xact_id()::text")
    mark, deadline = cursor.fetchone()[0], time.monotonic() + WAIT_SECONDS
    while True:
        cursor.execute(OLDER_TRANSACTIONS, {"mark": mark})
        if not cursor.fetchone()[0]:
            return
        if time.monotonic() > deadline:
            raise Refusal("A long transaction, such as a backup, can still see the deleted rows.")
        time.sleep(0.1)
