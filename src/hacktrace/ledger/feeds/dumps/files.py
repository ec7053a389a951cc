"""Finding the tables of a dump, and reading each a chunk at a time."""

import gzip
import io
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from hacktrace.errors import InputError
from hacktrace.ledger.feeds.dumps.rows import JSON_SCHEMA, fields_of, normalise
from hacktrace.tables.text import MAX_EXPANSION

MAX_LINE_BYTES = 64 << 20
MAX_ARRAY_BYTES = 1 << 30
_JSON_ROW_BYTES = 500
"""Less than a real row, as parsing JSON takes some twenty times its size in memory."""
_KEY = re.compile(rb'"(\w+)"\s*:')
_SUFFIXES = {".parquet", ".json", ".jsonl", ".ndjson", ".gz"}


@dataclass(frozen=True)
class DumpTable:
    """A file of transactions, of blocks, or of both."""

    path: Path
    form: Literal["parquet", "lines", "array"]
    in_btc: bool
    """AWS alone writes BTC. It has `address` where the others have `addresses`, but its earliest
    files have neither."""

    def chunks(self, rows: int) -> Iterator[pl.DataFrame]:
        """At most about this many rows at a time, as `rows.normalise` gives them."""
        if self.form == "parquet":
            return iter(
                normalise(_scan(self.path), in_btc=self.in_btc).collect_batches(chunk_size=rows)
            )
        read = self._line_chunks(rows * _JSON_ROW_BYTES) if self.form == "lines" else self._array()
        return (normalise(chunk.lazy(), in_btc=self.in_btc).collect() for chunk in read)

    def _line_chunks(self, size: int) -> Iterator[pl.DataFrame]:
        lines_before, packed = 0, self.path.stat().st_size
        with _open(self.path) as file:
            while chunk := file.read(size):
                chunk += (rest := file.readline(MAX_LINE_BYTES))
                if len(rest) == MAX_LINE_BYTES:
                    raise InputError(f"{self.path} has a line of over {MAX_LINE_BYTES:,} bytes.")
                if file.tell() > max(MAX_LINE_BYTES, packed * MAX_EXPANSION):
                    raise InputError(f"{self.path} unpacks to over {MAX_EXPANSION} times its size.")
                if not chunk.isspace():
                    yield self._parse_lines(chunk, lines_before)
                lines_before += chunk.count(b"\n")

    def _parse_lines(self, chunk: bytes, lines_before: int) -> pl.DataFrame:
        try:
            return pl.read_ndjson(chunk, schema=JSON_SCHEMA)
        except pl.exceptions.PolarsError:
            for number, line in enumerate(chunk.split(b"\n"), lines_before + 1):
                if line.strip() and not _is_json_object(line):
                    raise InputError(
                        f"{self.path}, line {number}: this is not a whole transaction or block "
                        "in JSON. The file is damaged or was cut short."
                    ) from None
            raise

    def _array(self) -> Iterator[pl.DataFrame]:
        with _open(self.path) as file:
            content = file.read(MAX_ARRAY_BYTES)
            if file.read(1):
                raise InputError(
                    f"{self.path} is one JSON array of over {MAX_ARRAY_BYTES:,} bytes. "
                    "Export it with one transaction a line."
                )
        yield pl.read_json(content, schema=JSON_SCHEMA)


def is_dump(path: Path) -> bool:
    return any(map(_recognise, _files_in(path)))


def find_tables(path: Path) -> tuple[list[DumpTable], list[Path]]:
    """The tables at or under this path, and the files that look like data but are none."""
    found = {file: _recognise(file) for file in _files_in(path)}
    others = [f for f, table in found.items() if not table and f.suffix.lower() in _SUFFIXES]
    return list(filter(None, found.values())), [file for file in others if file.stat().st_size]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{path} is damaged, or is not laid out like a dump: {reason}") from None


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    shown = (f for f in path.rglob("*") if not any(p[0] == "." for p in f.relative_to(path).parts))
    return sorted(file for file in shown if file.is_file())


def _recognise(path: Path) -> DumpTable | None:
    """By content, since BigQuery's shards often have no suffix."""
    form: Literal["parquet", "lines", "array"]
    with reading(path):
        with _open(path) as file:
            head = file.read(1 << 16).lstrip()
        if head.startswith(b"PAR1") or path.suffix == ".parquet":
            schema = _scan(path).collect_schema()
            form, names = "parquet", {*schema, *fields_of(schema.get("outputs"))}
            is_float = fields_of(schema.get("outputs")).get("value", pl.Null()).is_float()
            names |= {"address"} if is_float and "addresses" not in names else set()
        elif head.startswith((b"{", b"[")):
            form = "lines" if head.startswith(b"{") else "array"
            names = {key.decode() for key in _KEY.findall(head)}
        else:
            return None
    if "hash" in names and names & {"block_number", "number"}:
        return DumpTable(path, form, "address" in names)
    return None


def _is_json_object(line: bytes) -> bool:
    try:
        return isinstance(msgspec.json.decode(line), dict)
    except ValueError, RecursionError:
        return False


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@contextmanager
def _open(path: Path) -> Iterator[io.BufferedIOBase]:
    with path.open("rb") as plain:
        file = gzip.GzipFile(fileobj=plain) if plain.peek(2).startswith(b"\x1f\x8b") else plain
        if file.peek(3).startswith(BOM_UTF8):
            file.read(3)
        yield file
