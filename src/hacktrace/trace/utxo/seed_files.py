"""Seeds as typed, as a list, as a table, or as a wallet's history."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from hacktrace.bitcoin.address_batches import owner_names, scripts_of
from hacktrace.bitcoin.networks import Network
from hacktrace.errors import InputError
from hacktrace.subnetwork.importers.statements.parties import given_owner
from hacktrace.tables.columns import Column, count_known, squeeze
from hacktrace.tables.grid import Grid
from hacktrace.tables.names import Entry, read_list
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.table import Table, is_text, pick_columns, read_grid
from hacktrace.tables.text import Line, decode, read_bytes, split_lines
from hacktrace.trace.utxo.histories.addresses import read_address_history
from hacktrace.trace.utxo.histories.layouts import (
    DIRECTIONS,
    LAYOUTS,
    TXID_NAMES,
    UNKNOWN,
    VOUT_NAME,
    columns_of,
    recognise,
)
from hacktrace.trace.utxo.histories.model import History
from hacktrace.trace.utxo.histories.tables import read_history_table, read_listed_amounts
from hacktrace.trace.utxo.targets import bare, normalise_target, transaction_in

MAX_FILE_BYTES = 100 * 2**20
_COLUMNS = (
    Column("seed", ("outpoints?|utxos?|txidvout", "seeds?"), required=False),
    Column("txid", TXID_NAMES, required=False),
    Column("vout", (VOUT_NAME,), required=False),
    Column("address", ("addr|(btc|bitcoin)?address(es)?", "wallets?"), required=False),
    Column("number", ("index|idx|n|tx(index|number|n)", "outputs"), required=False),
)
_ANY_COLUMN = (*_COLUMNS, *(c for x in (UNKNOWN, *LAYOUTS) for c in columns_of(x)))
_FILE_NAME = re.compile(r"(?!https?://).*([/\\]|[^.]\.[a-z]{2,7}$)", re.IGNORECASE)
_CELLS = re.compile(r"[,;\t|]")
_WORDS = re.compile(r"""[\s,;|"'\[\]]+""")
_LIKE_A_SEED = re.compile(r"[0-9A-Za-z]{26,}(:\d+)?")
_TXID = re.compile(r"\b[0-9a-fA-F]{64}\b(?!:)")
_NUMBERED = re.compile(r"#?(\d{1,7})[.):]?[\s,;|]+(.*[0-9A-Za-z]{26}.*)")
_WAYS = "|".join(word for word, way in DIRECTIONS.items() if way in ("in", "out"))
_SIGNED = re.compile(rf'(?i)(^|[,;\t|]) *"?([-−][\d.,]+( ?\w+)?|{_WAYS})"? *([,;\t|]|$)')
_REMARKS = re.compile(r"^(#|//|```).*", re.MULTILINE)
_NO_TEXT = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_targets(
    given: Iterable[str | Path], network: Network, dialect: Dialect = PLAIN
) -> tuple[str, ...]:
    """Each target once, in its one spelling. A mistyped one is refused with its place."""
    targets, histories = read_seeds(given, network, dialect)
    if wallets := [history for history in histories if not history.is_list]:
        raise InputError(
            f"{wallets[0].path} is a wallet's history, and not a list. Name the txids, outputs "
            "or addresses themselves."
        )
    return targets


def read_seeds(
    given: Iterable[str | Path], network: Network, dialect: Dialect, *, timed: bool = False
) -> tuple[tuple[str, ...], list[History]]:
    """The targets, and what files say of amounts. `timed` requires that their times be read."""
    entries: list[Entry] = []
    histories: list[History] = []
    for item in given:
        if _is_file(item):
            listed, history = _read(Path(item), dialect, timed)
            entries += listed
            histories += filter(None, [history])
        else:
            entries.append(Entry(str(item), ""))
    # Decoding many addresses at once is far quicker, and leaves few to look at one by one.
    texts = [entry.text for entry in entries if len(entry.text) < 64]
    valid = {text: s for text, s in zip(texts, scripts_of(texts, network), strict=True) if s}
    names = dict(zip(valid, owner_names(list(valid.values()), network), strict=True))
    targets = {names.get(each.text) or _spelled(each, network): None for each in entries}
    return tuple(targets), histories


def _spelled(entry: Entry, network: Network) -> str:
    try:
        return normalise_target(entry.text, network)
    except InputError as error:
        raise InputError(f"{entry.place}: {error}".removeprefix(": ")) from None


def _is_file(item: str | Path) -> bool:
    if isinstance(item, Path) or _FILE_NAME.match(item):
        return True
    return 0 < len(item) < 200 and "\0" not in item and Path(item).exists()


def _read(path: Path, dialect: Dialect, timed: bool) -> tuple[list[Entry], History | None]:
    content = read_bytes(path)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MiB for seeds.")
    text = "" if content.startswith(_NO_TEXT) else decode(path, content, dialect.encoding)
    lines = split_lines(text) if text and is_text(text[:4096].encode()) else None
    if lines is not None and not _has_header(lines, dialect):
        entries = [entry for line in _unnumbered(lines) for entry in _in_line(path, line)]
        history = None
    else:
        entries, history = _read_table(path, content, text, dialect, timed)
    if not entries and (history is None or history.is_list):
        raise InputError(f"{path} lists no seeds.")
    return entries, history


def _read_table(
    path: Path, content: bytes, text: str, dialect: Dialect, timed: bool
) -> tuple[list[Entry], History | None]:
    document = _json_object(text)
    if records := _keyed_records(document):
        content, dialect = msgspec.json.encode(records), replace(dialect, encoding=PLAIN.encoding)
    grid = read_grid(path, content, _ANY_COLUMN, dialect)
    owner = given_owner(path, dialect) or document.get("address")
    history = read_address_history(path, grid, owner if isinstance(owner, str) else None)
    if history := history or read_history_table(path, grid, dialect, timed=timed):
        return [], history
    if not count_known(grid.header, _COLUMNS[:4], dialect.columns):
        return read_list(path, dialect.encoding), None
    if "seed" in dialect.columns:
        return list(_in_table(pick_columns(path, grid, _COLUMNS[:1], dialect))), None
    table = _with_vouts(pick_columns(path, grid, _COLUMNS, dialect), grid)
    return list(_in_table(table)), read_listed_amounts(path, grid, dialect)


def _json_object(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.Decoder(dict[str, Any], float_hook=str).decode(_REMARKS.sub("", text))
    except msgspec.DecodeError, RecursionError:
        return {}


def _keyed_records(document: dict[str, Any]) -> list[Any]:
    """Electrum files each transaction under its txid, and those of a swap under one parent."""
    records = [*document.values()]
    if not all(isinstance(record, dict) for record in records):
        return []
    groups = ((each.get("children"), each) for each in records)
    return [x for inner, each in groups for x in (inner if isinstance(inner, list) else [each])]


def _has_header(lines: list[Line], dialect: Dialect) -> bool:
    """By its names, or by the signs and directions below it, which a list does not have."""
    for above, below in zip(lines[:10], [*lines[1:11], None], strict=False):
        cells = _CELLS.split(above.text)
        if _LIKE_A_SEED.search(above.text) and not count_known(cells, _ANY_COLUMN, {}) > 2:
            continue
        if count_known(cells, _COLUMNS, dialect.columns) or recognise(cells).signs:
            return True
        if below and _TXID.search(below.text) and len(cells) > 1 and _signed(lines):
            return True
    return False


def _signed(lines: list[Line]) -> bool:
    return any(_SIGNED.search(line.text) for line in lines if _TXID.search(line.text))


def _unnumbered(lines: list[Line]) -> list[Line]:
    """Without the numbers of a numbered list."""
    found = [_NUMBERED.fullmatch(line.text) for line in lines]
    numbers = [int(each[1]) for each in found if each]
    if len(numbers) < len(lines) or not _counts_rows(numbers):
        return lines
    return [Line(line.number, each[2]) for line, each in zip(lines, found, strict=True) if each]


def _counts_rows(numbers: list[int]) -> bool:
    return sorted(numbers) in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])


def _with_vouts(table: Table, grid: Grid) -> Table:
    """A column such as `index` may number the rows or the outputs, and its values tell which."""
    if "number" not in table or "vout" in table or "txid" not in table:
        return table
    header, txids = table.headers["number"], table.text("txid").drop_nulls()
    numbers = table.text("number").drop_nulls().cast(pl.Float64, strict=False)
    if numbers.is_empty() or txids.str.contains(":").all():
        return table
    whole = [] if numbers.has_nulls() else [int(n) for n in numbers.fill_nan(-1).clip(-1, 2**32)]
    leads = grid.header.index(header) < grid.header.index(table.headers["txid"])
    counts_rows = _counts_rows(whole) and txids.is_unique().all()
    if leads and counts_rows and whole:
        return table
    repeats = not numbers.is_unique().all() or not txids.is_unique().all()
    plainly_vouts = repeats if leads else not counts_rows or len(whole) == 1
    if (
        squeeze(header) in ("index", "idx", "n")
        and plainly_vouts
        and not (leads and _counts_rows(whole))
    ):
        return table.with_cells(vout=table.text("number"))
    raise InputError(
        f"{table.path}, column {header!r}: does it hold the number of each stolen output? If so, "
        f"say `columns=vout={header}`. To take whole transactions, say "
        f"`columns=seed={table.headers['txid']}`."
    )


def _in_line(path: Path, line: Line) -> list[Entry]:
    """The first word is a seed. So are others of its kind, and the rest is a remark."""
    words = [bare(word) for word in _WORDS.split(line.text) if word]
    seeds = words[:1] + [word for word in words[1:] if _LIKE_A_SEED.fullmatch(word)]
    place = f"{path}, line {line.number}"
    if len({transaction_in(seed.lower()) is None for seed in seeds}) > 1 and _LIKE_A_SEED.match(
        words[0]
    ):
        raise InputError(
            f"{place}: it names a transaction and an address, and it is unclear which is the seed. "
            "Keep one, or add a header such as txid,vout,address."
        )
    if len(words) > 1 and len(words[0]) == 64 and re.fullmatch(r"\d{1,4}", words[1]):
        raise InputError(
            f"{place}: is {words[1]} the number of an output? Then write txid:vout, or add the "
            "header txid,vout."
        )
    if _TXID.search(line.text) and _SIGNED.search(line.text):
        raise InputError(
            f"{place}: it has a negative amount or a direction, as in a wallet's history, but the "
            "file has no header. Add one that names its columns, such as txid,amount."
        )
    return [Entry(seed, place) for seed in seeds]


def _in_table(table: Table) -> Iterator[Entry]:
    """The most exact thing that each row names."""
    cells = (table.text(column.key) for column in _COLUMNS[:4])
    for row, seed, txid, vout, address in zip(table.rows, *cells, strict=True):
        place = f"{table.path}, row {row}"
        if txid and vout and ":" not in txid:
            txid = vout if ":" in vout else f"{txid}:{_as_integer(vout)}"
        if not seed and txid and address and ":" not in txid:
            raise InputError(
                f"{place}: it has a txid and an address but no vout, so it is unclear which is the "
                "seed. Add a column of vouts or of amounts. To take every output, even those that "
                f"pay others, say `columns=seed={table.headers['txid']}`."
            )
        if text := seed or txid or address:
            yield Entry(text, place)


def _as_integer(cell: str) -> str:
    """A spreadsheet may write 1 as 1.0 or 1E+00."""
    with suppress(ValueError):
        if float(cell).is_integer():
            return str(int(float(cell)))
    return cell
