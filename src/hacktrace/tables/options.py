"""What a user can say about a file when the file itself does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
Unmatched = Literal["payer", "payee", "both"]
TimeUnit = Literal["seconds", "milliseconds", "hours", "days", "excel"]


def one_or_more(given: str | Path | Sequence[str | Path]) -> tuple[str | Path, ...]:
    """A lone name must not be taken for a sequence of letters."""
    return (given,) if isinstance(given, str | Path) else tuple(given)


@dataclass(frozen=True)
class Dialect:
    """How a table or a list is written. Whatever is `None` must be plain from the file."""

    encoding: str = "utf-8"
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headers by what they hold, such as `{"amount": "Value_in_USD"}`.

    In files of transfers a choice applies where the header exists, and `A|B` names either."""
    unit: str | None = None
    """What the amounts count. It names them and converts nothing."""
    asset: str | None = None
    """The one currency, token symbol or token contract to keep."""
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_zone: str | None = None
    """Of times that carry no offset. They are UTC otherwise."""
    time_unit: TimeUnit | None = None
    """Of times that are plain numbers."""
    decimals: int | None = None
    """The amounts count 10^-decimals of the unit: 18 for wei, and 0 for whole units."""
    statement_of: str | Sequence[str] | None = None
    """Whose statement a file is: a name, or `FILE=NAME` for each of several files."""
    counted_states: Sequence[str] = ()
    """States of transfers that moved money, each as HEADER=VALUE, such as `Status=Held`."""
    skipped_states: Sequence[str] = ()
    """States of rows to leave out, written in the same way."""
    ignored_columns: Sequence[str] = ()
    """Headers of columns that say nothing about the transfers, whatever their values suggest."""
    unmatched: Unmatched | None = None
    """Whose rows count where the statements of payer and payee disagree about a payment."""

    def __post_init__(self) -> None:
        for name in ("counted_states", "skipped_states", "ignored_columns"):
            object.__setattr__(self, name, one_or_more(getattr(self, name)))


@dataclass(frozen=True)
class ReadingOptions:
    """How files of transfers become a subnetwork."""

    sources: Sequence[str | Path] = ()
    """Nodes, or files of nodes, where the stolen money enters."""
    services: Sequence[str | Path] = ()
    labels: Sequence[str | Path] = ()
    declared_amount: str | None = None
    """What was stolen, in the file's unit."""
    declared_date: str | None = None
    """When. It is also the time of every transfer in a file that has no times."""
    dialect: Dialect = field(default_factory=Dialect)

    def __post_init__(self) -> None:
        for name in ("sources", "services", "labels"):
            object.__setattr__(self, name, one_or_more(getattr(self, name)))

    @property
    def says_anything(self) -> bool:
        """About the theft, as opposed to how its file is written."""
        declared = self.declared_amount is not None or self.declared_date is not None
        return bool(self.sources or self.services or self.labels or declared)


PLAIN = Dialect()
AS_WRITTEN = ReadingOptions()
