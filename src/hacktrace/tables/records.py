"""JSON lines, a JSON list of objects, or an API's answer that wraps such a list."""

import json
import re
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.grid import Grid, check_shape

# Numbers stay text, so that no digit is lost to a float.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_REMARK = re.compile(r"\n(?:#|//|```).*")


def read_records(path: Path, content: bytes) -> Grid:
    """`content` is UTF-8. Rows are numbered by line, or by their place in the list."""
    check_shape(path, content.count(b"\n"), 1, len(content))
    records = _parse(path, content.decode().replace("\r\n", "\n").replace("\r", "\n"))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: expected an object with named fields.")
    header = list(dict.fromkeys(chain.from_iterable(records)))
    if not header:
        raise InputError(f"{path} has no rows.")
    check_shape(path, len(records), len(header), len(content))
    cells = {str(at): _column(records, key) for at, key in enumerate(header)}
    return Grid(header, pl.DataFrame(cells), 1)


def _parse(path: Path, text: str) -> list[Any]:
    text, records = _REMARK.sub("\n", "\n" + text)[1:], []
    try:
        document, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            return _unwrap(path, document)
        for line in text.split("\n"):
            record, end = _DECODER.raw_decode(line := line.strip() or "{}")
            if end < len(line):
                raise json.JSONDecodeError("Extra data", line, end)
            records.append(record)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {len(records) + error.lineno}: this is not valid JSON ({error.msg}, at "
            f"character {error.colno})."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}: its JSON is nested too deeply to be a table.") from error
    return records


def _unwrap(path: Path, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return list(document)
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
    values = [record.get(key) for record in records]
    texts = [v if v is None or type(v) is str else json.dumps(v) for v in values]
    return pl.Series(texts, dtype=pl.String).replace("", None)
