"""How one file was read, for the user to check."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class ColumnUse:
    header: str
    read_as: str | None
    """Such as `time`, `amount` or `status`. None for one that cannot change the result."""
    remark: str | None = None
    """How its cells were taken, such as "18 decimals" or "Success counts; Failed does not"."""


@dataclass(frozen=True)
class LeftOut:
    reason: str
    """A `Notice`."""
    rows: int
    value: Decimal | None
    """None where the amounts cannot be read, or cannot be added up."""
    unit: str


@dataclass(frozen=True)
class FileReading:
    file: str
    layout: str | None
    """The tool whose export it is."""
    columns: tuple[ColumnUse, ...]
    """Every column of the file, in its order."""
    rows: int
    value: Decimal
    """Of the rows that were kept."""
    unit: str
    left_out: tuple[LeftOut, ...] = ()
