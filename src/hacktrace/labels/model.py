"""A label: one source's claim about one address."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

import polars as pl


class Kind(StrEnum):
    """What a label's category means for a trace. If it has several, the earliest here counts."""

    SEIZED = "seized"
    RETURNED = "returned"
    THIEF = "thief"
    """The address is said to be a thief's own, which contradicts its being a service's."""
    SERVICE = "service"
    ABUSE = "abuse"
    """Sanctioned or abusive, which a service can be as well."""
    OTHER = "other"


STOPPING = (Kind.SEIZED, Kind.RETURNED, Kind.SERVICE)
IS_STOPPING = pl.col("kind").is_in([kind.value for kind in STOPPING])
TRUSTED_LEVEL = 30
"""A label of lower confidence ends no trace."""

LABEL_SCHEMA = pl.Schema(
    {
        "subject": pl.String(),
        "label": pl.String(),
        "category": pl.String(),
        "kind": pl.String(),
        "actor": pl.String(),
        "source": pl.String(),
        "date": pl.String(),
        "confidence": pl.String(),
        "level": pl.Int64(),
        "defines_cluster": pl.Boolean(),
        "network": pl.String(),
        "origin": pl.String(),
    }
)


@dataclass(frozen=True, slots=True)
class Label:
    subject: str
    """An address, an account, a txid or `txid:vout`."""
    label: str
    category: str | None
    kind: Kind
    actor: str | None
    source: str
    """Where the claim comes from, or the file if it does not say."""
    date: str | None
    confidence: str
    level: int
    """The confidence from 0 to 100."""
    defines_cluster: bool
    network: str | None
    origin: str
    """The file that it was read from."""

    @property
    def holder(self) -> str:
        """The same for every wallet of one actor. `Labels` settles it in `actor`."""
        return self.actor or self.label

    def describe(self) -> str:
        details = (self.category, f"confidence {self.confidence}", self.source, self.date)
        return f"{self.label} ({'; '.join(filter(None, details))})"


def label_table(labels: Iterable[Label]) -> pl.DataFrame:
    rows = list(map(attrgetter(*LABEL_SCHEMA), labels))
    return pl.DataFrame(rows, LABEL_SCHEMA, orient="row")


def labels_in(table: pl.DataFrame) -> list[Label]:
    rows = table.select(LABEL_SCHEMA.names()).iter_rows()
    return [Label(row[0], row[1], row[2], Kind(row[3]), *row[4:]) for row in rows]
