"""Make a database let go of deleted rows, which it otherwise keeps in its files."""

from django.db import connection

from studies.errors import Refusal

# Large and busy, and holding no name, value or picture, so not worth the lock that a rewrite takes.
NOT_REWRITTEN = {"studies_answer", "studies_trial", "studies_seat"}


def compact() -> None:
    """Call it outside any transaction."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            if cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise Refusal("Something is still reading the database's log, so it cannot be emptied yet.")
            return
        # Everyone queues behind a rewrite that is waiting for its lock, so it gives up soon and is tried again.
        cursor.execute("SET lock_timeout = '3s'")
        try:
            for table in connection.introspection.table_names(cursor):
                if table.startswith("studies_"):
                    full = "" if table in NOT_REWRITTEN else "FULL, "
                    cursor.execute(f"VACUUM ({full}ANALYZE) {connection.ops.quote_name(table)}")
        finally:
            cursor.execute("RESET lock_timeout")
