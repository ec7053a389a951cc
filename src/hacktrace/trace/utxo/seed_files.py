"""Seeds as typed, as a list, or as a table."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hacktrace.bitcoin.address_batches import owner_names, scripts_of
from hacktrace.bitcoin.networks import Network
from hacktrace.errors import InputError
from hacktrace.tables.columns import Column, count_known
from hacktrace.tables.names import Entry, read_list
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.table import Table, is_text, pick_columns, read_grid
from hacktrace.tables.text import Line, decode, read_bytes, split_lines
from hacktrace.trace.utxo.targets import bare, normalise_target, transaction_in

MAX_FILE_BYTES = 100 * 2**20
_COLUMNS = (
    Column("seed", ("outpoints?|utxos?|txidvout", "seeds?"), required=False),
    Column("txid", ("(tx|txn|transaction)(id|hash)s?", "hash|tx|transactions?"), required=False),
    Column(
        "vout", ("vout|outputs?|(tx|output)(index|number|n)|outputidx", "index|n"), required=False
    ),
    Column("address", ("addr|(btc|bitcoin)?address(es)?", "wallets?"), required=False),
)
_FILE_NAME = re.compile(r"(?!https?://).*([/\\]|[^.]\.[a-z]{2,7}$)", re.IGNORECASE)
_CELLS = re.compile(r"[,;\t|]")
_WORDS = re.compile(r"""[\s,;|"'\[\]]+""")
_LIKE_A_SEED = re.compile(r"[0-9A-Za-z]{26,}(:\d+)?")


def read_targets(
    given: Iterable[str | Path], network: Network, dialect: Dialect = PLAIN
) -> tuple[str, ...]:
    """Each target once, in its one spelling. A mistyped one is refused with its place."""
    entries: list[Entry] = []
    for item in given:
        entries += _read(Path(item), dialect) if _is_file(item) else [Entry(str(item), "")]
    # Decoding many addresses at once is far quicker, and leaves few to look at one by one.
    texts = [entry.text for entry in entries if len(entry.text) < 64]
    valid = {text: s for text, s in zip(texts, scripts_of(texts, network), strict=True) if s}
    names = dict(zip(valid, owner_names(list(valid.values()), network), strict=True))
    return tuple({names.get(each.text) or _spelled(each, network): None for each in entries})


def _spelled(entry: Entry, network: Network) -> str:
    try:
        return normalise_target(entry.text, network)
    except InputError as error:
        raise InputError(f"{entry.place}: {error}".removeprefix(": ")) from None


def _is_file(item: str | Path) -> bool:
    if isinstance(item, Path) or _FILE_NAME.match(item):
        return True
    return 0 < len(item) < 200 and "\0" not in item and Path(item).exists()


def _read(path: Path, dialect: Dialect) -> list[Entry]:
    content = read_bytes(path)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MiB for seeds.")
    lines = split_lines(decode(path, content, dialect.encoding)) if is_text(content) else []
    if is_text(content) and not any(_is_header(line, dialect) for line in lines[:10]):
        entries = [entry for line in lines for entry in _in_line(path, line)]
    elif count_known(
        (grid := read_grid(path, content, _COLUMNS, dialect)).header, _COLUMNS, dialect.columns
    ):
        columns = _COLUMNS[:1] if "seed" in dialect.columns else _COLUMNS
        entries = list(_in_table(pick_columns(path, grid, columns, dialect)))
    else:
        entries = read_list(path, dialect.encoding)
    if not entries:
        raise InputError(f"{path} lists no seeds.")
    return entries


def _is_header(line: Line, dialect: Dialect) -> bool:
    cells = _CELLS.split(line.text)
    return not _LIKE_A_SEED.search(line.text) and count_known(cells, _COLUMNS, dialect.columns) > 0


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
    return [Entry(seed, place) for seed in seeds]


def _in_table(table: Table) -> Iterator[Entry]:
    """The most exact thing that each row names."""
    cells = (table.text(column.key) for column in _COLUMNS)
    for row, seed, txid, vout, address in zip(table.rows, *cells, strict=True):
        place = f"{table.path}, row {row}"
        if txid and vout and ":" not in txid:
            txid = vout if ":" in vout else f"{txid}:{vout.removesuffix('.0')}"
        if not seed and txid and address and ":" not in txid:
            raise InputError(
                f"{place}: it has a txid and an address but no vout, so it is unclear which is the "
                f"seed. Add a vout column, or choose with `columns=seed={table.headers['txid']}`."
            )
        if text := seed or txid or address:
            yield Entry(text, place)
