"""Names of nodes, and lists of them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.tables.columns import Column
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table, is_text, pick_columns, read_grid, tidy
from hacktrace.tables.text import INVISIBLE, decode, looks_like_a_file, read_bytes, split_lines

MAX_LIST_LINES = 5_000_000
NODE_NAMES = (
    "(node|address|account|acct|wallet)(id|name|number|no|address|e?s)?",
    "addr|iban|id|(source|service|terminal|seed)s?(address|node)?",
)
_MOST_TYPED = 50_000
"""Nobody types more names than this, so a larger file is spared the search for slips."""
_CASELESS = r"(?i)^(?:0x[0-9a-f]+|[0-9a-f]{40})$|^(?-i:(?:BC|TB|BCRT)1[0-9A-Z]{11,87})$"
_AS_A_NUMBER = r"^[0-9]+\.0$|^[1-9][0-9]{0,2}(?:,[0-9]{3})+$"
_SPACED_IBAN = r"^[A-Z]{2}[0-9]{2}(?:\s?[A-Z0-9]){4,12}\s?[0-9]{2}(?:\s?[A-Z0-9]){5,18}$"
_ROUNDED = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"
_HEX = r"^0[xX][0-9a-fA-F]+$"
_LOWER_CASE = r"^[0-9a-z_:-]+$"
_BASE58 = r"^[13][0-9a-zA-Z]{25,34}$"
_ADDRESS = "(?:0x[0-9a-fA-F]{40}|(?i:bc|tb|bcrt)1[0-9a-zA-Z]{11,87}|[123mnT][0-9a-zA-Z]{25,34})"
_SEVERAL = rf"[^0-9][,;|\n]|[,;|\n][^0-9]|[;|\n]|{_ADDRESS}[ ,/]+{_ADDRESS}"
_BETWEEN = rf"""[ '"]*(?:^[\[{{]|[,;|\r\n]|[\]}}]$)[ '"]*|[ /]+({_ADDRESS})"""
_ODD = (
    r"[^ -~\xa1-\u024f]|[,;|]|^[ 0-9]| $|^$|^[0-9a-fA-F]{40}$|^(?:BC|TB|BCRT)1|[0-9a-zA-Z]{26}"
    r"|^[A-Z]{2}[0-9]{2}[0-9A-Z]* "
)
"""What could need respelling, or be a list. Names seldom do."""
_FIRST_CELL = re.compile(r'^"[^"]*"|^(?!sep=)[^,;\t]*')


@dataclass(frozen=True)
class Entry:
    text: str
    place: str
    """Such as `seeds.txt, line 3`, for a message about this entry."""


def node_names(names: pl.Series) -> pl.Series:
    """One spelling for each node. Hex and Bech32 addresses ignore case; all else keeps it."""
    name = pl.col("name")
    spelled = (
        pl.when(name.str.contains(_CASELESS))
        .then(name.str.to_lowercase())
        .when(name.str.contains(_AS_A_NUMBER))
        .then(name.str.replace_all(r",|\.0$", ""))
        .when(name.str.contains(_SPACED_IBAN))
        .then(name.str.replace_all(r"\s", ""))
        .otherwise(name.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True))
    )
    return tidy(names).to_frame("name").select(spelled).to_series().alias(names.name)


def look_alikes(
    names: pl.Series, among: pl.Series | Collection[str] | None = None
) -> tuple[Notice, ...]:
    """A notice if distinct nodes may be one name typed in two ways, which would break a trail.

    It shows and counts only the names `among`, if given. The others may be strangers to the case.
    """
    if len(names) > _MOST_TYPED or _all_match(names, _LOWER_CASE):
        return ()
    loose = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
    alike = loose.is_duplicated()
    if among is not None:
        alike &= names.is_in(list(among))
    if not alike.any():
        return ()
    shown = names.filter(alike & (loose == loose.filter(alike)[0])).head(2)
    return (Notice("look_alike_names", count=alike.sum(), examples=" and ".join(map(repr, shown))),)


def read_nodes(table: Table, key: str) -> pl.Series:
    """A column of nodes under their one spelling. Blank cells are null."""
    cells = table.frame[key].cast(pl.String)
    # Most files hold nothing but addresses, and need little of the work below.
    if _all_match(cells, f"{_LOWER_CASE}|{_BASE58}"):
        return cells
    if _all_match(cells, _HEX):
        return cells.str.to_lowercase()
    odd = cells.str.contains(_ODD)
    if not odd.any():
        return cells
    written = cells.filter(odd).unique()
    names = node_names(written)
    if (rounded := written.filter(names.str.contains(_ROUNDED))).len():
        cause = "is a name that a spreadsheet has rounded like a number. Export the column as text"
        table.refuse(key, cells.is_in(rounded.implode()), cause)
    _refuse_several(table, key, written)
    return cells.replace(written, names)


def _refuse_several(table: Table, key: str, written: pl.Series) -> None:
    """A list in a cell would be one more node, at which the trail breaks."""
    listed = written.filter(written.str.contains(_SEVERAL)).to_frame("cell")
    if listed.is_empty():
        return
    opposite = table.text("receiver" if key == "sender" else "sender")
    part = pl.col("cell").str.replace_all(_BETWEEN, "\n$1").str.split("\n")
    parts = listed.with_columns(part=part).explode("part").filter(pl.col("part") != "")
    is_node = pl.col("part").is_in(pl.concat([table.text(key), opposite]).implode())
    found = parts.group_by("cell").agg(
        named=(is_node | pl.col("part").str.contains(f"^{_ADDRESS}$")).sum(),
        has_node=is_node.any(),
    )
    breaks = pl.col("has_node") & ~pl.col("cell").is_in(opposite.implode())
    several = found.filter((pl.col("named") > 1) | breaks)["cell"]
    table.refuse(
        key,
        table.frame[key].cast(pl.String).is_in(several.implode()),
        "names several nodes. Give each its own row and amount, or call them by one name, "
        "without a comma, in every row",
    )


def _all_match(cells: pl.Series, pattern: str) -> bool:
    return bool(re.match(pattern, str(cells.first() or ""))) and cells.str.contains(pattern).all()


def read_list(
    path: Path, encoding: str = "utf-8", *, names: tuple[str, ...] = NODE_NAMES
) -> list[Entry]:
    """One entry a line, with or without comments and further cells; or a table's column.

    The file is a table if a row has one of `names`, which are those of a `Column`.
    """
    column, dialect = Column("node", names), Dialect(encoding)
    content = read_bytes(path)
    if is_text(content) and content.count(b"\n") > MAX_LIST_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LIST_LINES:,} lines for a list.")
    lines = split_lines(decode(path, content, encoding)) if is_text(content) else []
    if is_text(content) and not any(
        column.fits(re.split(r"[,;\t|]", line.text)) for line in lines[:5]
    ):
        cells = [(line.number, _FIRST_CELL.match(line.text)) for line in lines]
        texts = [(n, cell[0].strip('"').strip(INVISIBLE)) for n, cell in cells if cell]
        return [Entry(text, f"{path}, line {number}") for number, text in texts if text]
    grid = read_grid(path, content, [column], dialect)
    above = []
    if not column.fits(grid.header) and sum(map(bool, grid.header)) == 1 and grid.first_row > 1:
        only = max(grid.header)  # a sheet that holds nothing but the list
        above = [Entry(only, f"{path}, row {grid.first_row - 1}")]
        dialect = Dialect(encoding, columns={"node": only})
    table = pick_columns(path, grid, [column], dialect)
    rows = zip(table.rows, table.text("node"), strict=True)
    return above + [Entry(text, f"{path}, row {row}") for row, text in rows if text]


def gather_nodes(given: Iterable[str | Path], encoding: str = "utf-8") -> list[str]:
    """Each item is a node, or a file of nodes."""
    names = []
    for item in given:
        if isinstance(item, Path) or _is_file(item) or looks_like_a_file(item):
            entries = read_list(Path(item), encoding)
            if not entries:
                raise InputError(f"{item} lists no nodes.")
            names += [entry.text for entry in entries]
        else:
            names.append(item)
    return node_names(pl.Series(names, dtype=pl.String)).drop_nulls().to_list() if names else []


def _is_file(name: str) -> bool:
    try:
        return Path(name).exists() and not Path(name).is_dir()
    except OSError, ValueError:
        return False
