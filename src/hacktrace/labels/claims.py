"""From what a file says, as text, to labels. Every reader's rows pass through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from hacktrace.bitcoin.address_batches import scripts_of
from hacktrace.labels.actors import Actor, names_by_id
from hacktrace.labels.model import IS_STOPPING, LABEL_SCHEMA, TRUSTED_LEVEL, Kind
from hacktrace.labels.vocabulary import UNSTATED, kind_of, level_of
from hacktrace.notices import Notice
from hacktrace.tables.names import node_names
from hacktrace.tables.table import tidy
from hacktrace.wording import listed

CLAIM_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["subject", "label", "category", "actor", "source", "date"], pl.String()),
        **dict.fromkeys(["confidence", "network", "origin"], pl.String()),
        "defines_cluster": pl.Boolean(),  # null: it does if it names who holds the coins
        "names_holder": pl.Boolean(),  # false for a mere mention or attribute
    }
)
OTHER_CHAINS = ("BCH", "BCHA", "BSV", "BTG", "XEC", "LTC", "BITCOIN CASH", "LITECOIN")
"""Some of their addresses are valid Bitcoin addresses too."""

_LIKE_BITCOIN = r"^(?:[13mn2][0-9A-Za-z]{25,34}|(?i:bc|tb|bcrt)1[0-9A-Za-z]{8,87})$"
MEANT_AS_BITCOIN = r"^(?:[13]\w{24,36}|(?i:bc1)\w{20,87}|(?:[13]|bc1)\w+(?:…|\.\.+)\w+)$"
_SHOWN = 3
_ASK_FOR_A_CATEGORY = ("labels_without_category", "labels_only_addresses")


@dataclass(frozen=True, eq=False)
class Claims:
    rows: pl.DataFrame
    notices: tuple[Notice, ...] = ()
    actors: tuple[Actor, ...] = ()
    """From an actor pack. They name the `actor` ids of the files that are read with it."""

    @classmethod
    def of(cls, rows: pl.DataFrame, notices: Iterable[str] = (), **constants: Any) -> Self:
        """Columns that `rows` lacks take their value from `constants`, or are null."""
        absent = {
            name: pl.lit(constants.get(name), kind)
            for name, kind in CLAIM_SCHEMA.items()
            if name not in rows.columns
        }
        whole = rows.with_columns(**absent).select(CLAIM_SCHEMA.names())
        return cls(whole.cast(CLAIM_SCHEMA), tuple(map(Notice.from_stored, notices)))


def interpret(parts: Sequence[Claims]) -> tuple[pl.DataFrame, tuple[Notice, ...]]:
    """The labels with their scripts, and notices about those that will not do what they seem to."""
    rows = pl.concat([pl.DataFrame(schema=CLAIM_SCHEMA), *(part.rows for part in parts)])
    if names := names_by_id(actor for part in parts for actor in part.actors):
        rows = rows.with_columns(pl.col("actor").replace(names))
    rows = rows.with_columns(tidy(cells) for cells in rows if cells.dtype == pl.String)
    rows = rows.with_columns(
        node_names(rows["subject"]),
        pl.col("label", "actor").str.normalize("NFC").str.replace_all(r"\s\s+|[^\S ]", " "),
        pl.col("network").str.to_uppercase(),
        pl.col("confidence").fill_null(UNSTATED),
    )
    rows = _each_once(rows)
    rows = with_scripts(rows).with_columns(
        meaning=_translate(rows["category"], kind_of, pl.String()),
        stated_level=_translate(rows["confidence"], level_of, pl.Int64()),
    )
    in_passing = IS_STOPPING & ~pl.col("names_holder").fill_null(True)
    rows = rows.with_columns(kind=pl.col("meaning").fill_null(Kind.OTHER.value)).with_columns(
        pl.col("defines_cluster").fill_null(IS_STOPPING),
        kind=pl.when(in_passing).then(pl.lit(Kind.OTHER.value)).otherwise("kind"),
        level=pl.col("stated_level").fill_null(0),
        source=pl.coalesce("source", "origin"),
    )
    notices = (*(notice for part in parts for notice in part.notices), *_notices(rows))
    return rows.select(*LABEL_SCHEMA, "script"), notices


def with_category(parts: Sequence[Claims], category: str) -> list[Claims]:
    """Labels that have no category get this one."""
    filled = pl.col("category").str.strip_chars().replace("", None).fill_null(category)
    return [
        replace(
            part,
            rows=part.rows.with_columns(filled),
            notices=tuple(
                notice for notice in part.notices if notice.code not in _ASK_FOR_A_CATEGORY
            ),
        )
        for part in parts
    ]


def _each_once(rows: pl.DataFrame) -> pl.DataFrame:
    """One list often comes in several formats, in files whose names differ only at the end."""
    if not rows["subject"].is_duplicated().any():
        return rows
    source = pl.coalesce("source", pl.col("origin").str.replace(r"\.\w{1,7}(\.gz)?$", ""))
    return rows.filter(pl.struct(pl.exclude("origin", "source"), source).is_first_distinct())


def with_scripts(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each subject's `script`, which is null unless it is a Bitcoin address."""
    subjects = rows["subject"]
    addresses = subjects.filter(subjects.str.contains(_LIKE_BITCOIN)).unique()
    scripts = pl.Series("script", scripts_of(addresses.to_list()), pl.Binary)
    return rows.join(pl.DataFrame([addresses, scripts]), "subject", "left", maintain_order="left")


def _translate(cells: pl.Series, meaning: Callable[[str], Any], kind: pl.DataType) -> pl.Series:
    words = cells.unique().drop_nulls()
    meanings = pl.Series([meaning(word) for word in words], dtype=kind)
    return cells.replace_strict(words, meanings, default=None, return_dtype=kind).cast(kind)


def _notices(rows: pl.DataFrame) -> Iterable[Notice]:
    on_bitcoin = pl.col("network").is_in(["BTC", "XBT", "BITCOIN"]).fill_null(True)
    mistyped = pl.col("subject").str.contains(MEANT_AS_BITCOIN) & pl.col("script").is_null()
    weak = IS_STOPPING & (pl.col("stated_level") < TRUSTED_LEVEL)
    faults = (
        ("label_address_invalid", "subject", on_bitcoin & mistyped),
        ("label_category_unknown", "category", pl.col("meaning").is_null()),
        ("label_confidence_unknown", "confidence", pl.col("stated_level").is_null()),
        ("label_confidence_low", "confidence", weak),
    )
    for code, column, wrong in faults:
        found = rows.filter(wrong, pl.col(column).is_not_null())
        for (origin,), group in found.group_by("origin", maintain_order=True):
            values = group[column].unique(maintain_order=True)
            shown = listed([repr(value[:100]) for value in values], _SHOWN)
            yield Notice(code, origin=origin, count=group.height, values=shown)
