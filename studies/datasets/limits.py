"""How large a table may be. Each limit is checked before the memory that it guards is taken."""

from studies.errors import Refusal

MAX_BYTES = 500 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 16_384
MAX_ROW_LENGTH = 5_000_000
MAX_CELLS = 20_000_000
MAX_EMPTY_CELLS = 5_000_000
HEADER_WITHIN = 50


def check_size(file: str, size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(f"{file} holds more than the limit of {MAX_BYTES >> 20} MB for a table.")


def too_many_rows(file: str, limit: int) -> Refusal:
    return Refusal(f"{file} has more than the limit of {limit:,} rows.")
