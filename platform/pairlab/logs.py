import logging
import re

PRIVATE = re.compile(
    r"""(?<=/t/photo/)[^/\s]+                  # a sitting's token
      | (?<=/s/)[\w-]{16}\b[^\s'"]*            # a study's link, with any personal address or query
      | (?<=\?)[\w%-]+=[^\s'"]+                # any other query
      | (?<=://)[^/\s@]+(?=@)                  # a password in an address
      | \b(?=\w*\d)(?:A[A-Z0-9]{9,}|[A-Z0-9]{30}|[0-9a-f]{24}|[0-9A-Fa-f]{32})\b   # marketplaces' ids
      | (?<=DETAIL:\ \ ).*                     # the row behind a database error
    """,
    re.VERBOSE,
)


class Redacting(logging.Formatter):
    """Keeps tokens and marketplace ids out of every line, tracebacks and libraries' messages included."""

    def format(self, record: logging.LogRecord) -> str:
        return PRIVATE.sub("[private]", super().format(record))
