"""Labels in a table: CSV, Excel, Parquet or JSON."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels.claims import Claims
from hacktrace.labels.vocabulary import flag_of
from hacktrace.notices import Notice
from hacktrace.tables.columns import Column
from hacktrace.tables.grid import Grid
from hacktrace.tables.names import NODE_NAMES, read_nodes
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table, pick_columns, read_grid, tidy
from hacktrace.tables.times import read_times
from hacktrace.wording import listed

_COLUMNS = (
    Column("address", ("(btc|bitcoin|eth|wallet|crypto)?add?ress(e|es)?|subject", *NODE_NAMES)),
    Column(
        "label",
        (
            "labels?",
            "(address|wallet)label|(name)?tag",
            "(entity|service|exchange|owner)?name",
            "entity|owner|service|exchange",
            "(ransomware|malware)?family|organi[sz]ation|company",
        ),
        required=False,
    ),
    Column(
        "category",
        ("categor(y|ie|ies)|kategorie", "(entity|label|service)?(type|category)", "kind|class"),
        required=False,
    ),
    Column("abuse", ("abuse(type)?",), required=False),
    Column("actor", ("actor", "entity|owner"), required=False),
    Column("source", ("source(url|uri)?", "reference|url|link"), required=False),
    Column(
        "date",
        (
            "date",
            "lastmod(ified)?|(last)?updated|added|asof|time(stamp)?",
            "updatedat",
            "createdat",
        ),
        required=False,
    ),
    Column("confidence", ("confidence(level|score)?",), required=False),
    Column("network", ("network", "(block)?chain", "currency|asset|coin"), required=False),
    Column("is_cluster_definer", ("(is)?clusterdefin(er|ing)|definescluster",), required=False),
)
_ADDRESS = r"^[0-9A-Za-z]{25,90}$"
_WORDS = r"^[^\[{]*\p{L}{2}"


def read_label_table(path: Path, content: bytes, origin: str, dialect: Dialect) -> Claims:
    grid = read_grid(path, content, _COLUMNS, dialect)
    if not _COLUMNS[0].fits(grid.header) and "address" not in dialect.columns:
        raise _missing(path, grid, "address", _ADDRESS)
    table = pick_columns(path, grid, _COLUMNS, dialect)
    if "label" not in table and "actor" not in table:
        has_addresses = table.headers["address"] in _holding(grid, _ADDRESS)
        if not has_addresses or _holding(grid, _WORDS, but=table.headers.values()):
            raise _missing(path, grid, "label", _WORDS, table.headers.values())
        if "category" not in table:
            return only_addresses(read_nodes(table, "address").drop_nulls(), path, origin)
    table.refuse("address", table.text("address").is_null(), "is not an address")
    texts = ("label", "category", "abuse", "actor", "source", "confidence", "network")
    rows = pl.DataFrame([table.text(key) for key in texts]).with_columns(
        subject=read_nodes(table, "address"),
        # Services of one name count as one, so those without a name must not share it.
        label=pl.coalesce(
            "label", "actor", pl.format("{} at {}", "category", table.text("address"))
        ),
        category=pl.concat_str("category", "abuse", separator=", ", ignore_nulls=True),
        date=_dates(table),
        defines_cluster=_flags(table, "is_cluster_definer"),
    )
    notices = list(table.notices)
    if "category" not in table and "abuse" not in table:
        notices.append(Notice("labels_without_category", origin=origin))
    if blank := rows["label"].null_count():
        notices.append(Notice("label_rows_blank", origin=origin, count=blank))
    return Claims.of(rows.drop_nulls("label"), notices, origin=origin)


def only_addresses(addresses: pl.Series, path: Path, origin: str) -> Claims:
    """Only the file's name says whose they are."""
    notice = Notice("labels_only_addresses", origin=origin, label=path.stem)
    return Claims.of(addresses.to_frame("subject"), [notice], label=path.stem, origin=origin)


def _holding(grid: Grid, pattern: str, but: Collection[str] = ()) -> list[str]:
    """The headers of the columns in which most cells match."""
    texts = [
        (name, cells)
        for name, cells in zip(grid.header, grid.cells, strict=True)
        if cells.dtype == pl.String
    ]
    found = (
        (name, tidy(cells.head(1000)).drop_nulls().str.contains(pattern)) for name, cells in texts
    )
    return [name for name, fits in found if name and name not in but and fits.sum() * 2 > len(fits)]


def _missing(
    path: Path, grid: Grid, key: str, pattern: str, but: Collection[str] = ()
) -> InputError:
    """Not every command that takes labels can name a column, so the cure is to store them."""
    likely = _holding(grid, pattern, but)
    header = listed([repr(name[:80]) for name in grid.header if name], 20)
    cure = (
        f"Store it with `hacktrace labels add` and name the column, such as "
        f"`columns={key}={likely[0]}`."
        if likely
        else "Give it a header such as address,label,category."
    )
    return InputError(f"{path} has no {key} column: its header is {header}. {cure}")


def _dates(table: Table) -> pl.Series:
    """As 2023-01-31 where they can be read. A date is only shown, so others stay as written."""
    written = table.text("date")
    dated = written.is_not_null()
    if not dated.any():
        return written
    try:
        times = read_times(table.filter(dated), "date")
    except InputError:
        return written
    if times.counted_in in ("days", "hours"):
        return written
    return written.clone().scatter(dated.arg_true(), times.values.dt.date().cast(pl.String))


def _flags(table: Table, key: str) -> pl.Series:
    """Without the column they are left open. With it, a blank cell is false."""
    cells = table.text(key)
    if key not in table:
        return cells.cast(pl.Int8).cast(pl.Boolean)
    meanings = {word: flag_of(word) for word in cells.fill_null("false").unique()}
    flags = cells.fill_null("false").replace_strict(meanings, return_dtype=pl.Boolean)
    table.refuse(key, flags.is_null(), "is neither true nor false")
    return flags
