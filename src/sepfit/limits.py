"""The sizes beyond which input is refused. docs/tables.md lists them."""

from sepfit.errors import InputError

MOST_ROWS = 10_000_000
MOST_COLUMNS = 5_000_000
MOST_CELLS = 2_000_000_000
MOST_SHEET_CELLS = 50_000_000
MOST_TEXT_BYTES = 8 << 30
MOST_INPUTS = 2000
MOST_OUTPUTS = 2000
MOST_CATEGORIES = 200
MOST_MODEL_BYTES = 4 << 30

# From this many columns on, the outputs are taken to be one field.
FIELD_FROM = 64


def require_at_most(count: int, most: int, holder: str, things: str) -> None:
    """Refuse a count above its limit."""
    if count > most:
        raise InputError(f"{holder} has {count:,} {things}, more than the limit of {most:,}.")
