"""JSON lines, a JSON list of objects, or an API's answer that wraps such a list."""

import re
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.grid import EmptyFile, Grid, check_shape

# Fractions stay text, so that no digit is lost to a float.
_DECODER = msgspec.json.Decoder(float_hook=str)
_REMARKS = (b"#", b"//", b"```")
_NOT_FINITE = re.compile(rb'":(?<!\\":)\s*(NaN|-?Infinity)(?=\s*[,}])')
"""Python writes these values, though JSON has none such."""


def read_records(path: Path, content: bytes) -> Grid:
    """`content` is UTF-8. Rows are numbered by line, or by their place in the list."""
    check_shape(path, content.count(b"\n"), 1, len(content))
    records = _parse(path, content)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: expected an object with named fields.")
    header = list(dict.fromkeys(chain.from_iterable(records)))
    if not header:
        raise EmptyFile(f"{path} has no rows.")
    check_shape(path, len(records), len(header), len(content))
    cells = {str(at): _column(records, key) for at, key in enumerate(header)}
    return Grid(header, pl.DataFrame(cells), 1)


def _parse(path: Path, content: bytes) -> list[Any]:
    if b"NaN" in content or b"Infinity" in content:
        content = _NOT_FINITE.sub(rb'":"\1"', content)
    lines = [b"" if line.startswith(_REMARKS) else line.strip() for line in content.splitlines()]
    first, *more = islice(filter(None, lines), 2)
    records = []
    try:
        if not (more and first.startswith(b"{") and first.endswith(b"}")):
            return _unwrap(path, _DECODER.decode(text := b"\n".join(lines).rstrip()))
        for text in lines:
            records.append(_DECODER.decode(text or b"{}"))
    except msgspec.DecodeError as error:
        cause, _, byte = str(error).removesuffix(")").partition(" (byte ")
        line = len(records) + text.count(b"\n", 0, int(byte or len(text))) + 1
        cause = cause.removeprefix("JSON is malformed: ")
        raise InputError(f"{path}, line {line}: this is not valid JSON ({cause}).") from error
    except RecursionError as error:
        raise InputError(f"{path}: its JSON is nested too deeply to be a table.") from error
    return records


def _unwrap(path: Path, document: list[Any] | dict[str, Any]) -> list[Any]:
    if isinstance(document, list):
        return document
    if {"status", "message"} <= document.keys() and isinstance(document.get("result"), str):
        raise InputError(f"{path} holds a server's error, not data: {document['result'][:200]!r}.")
    lists = [
        value
        for value in document.values()
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    ]
    filled = [rows for rows in lists if rows]
    if len(filled) > 1 or not lists:
        return [document]
    return filled[0] if filled else []


def _column(records: list[dict[str, Any]], key: str) -> pl.Series:
    values = map(dict.get, records, repeat(key))
    texts = [v if v is None or type(v) is str else msgspec.json.encode(v).decode() for v in values]
    return pl.Series(texts, dtype=pl.String).replace("", None)
