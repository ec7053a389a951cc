"""One account's statement as a table of transfers."""

from pathlib import Path

from hacktrace.tables.columns import Column
from hacktrace.tables.grid import Grid
from hacktrace.tables.options import Dialect

COLUMNS: tuple[Column, ...] = ()
"""They help to find the header, and `columns` may name them."""


def as_transfers(path: Path, grid: Grid, dialect: Dialect) -> Grid | None:
    """The same rows with a sender, a receiver and an unsigned amount. None for any other table."""
    return None
