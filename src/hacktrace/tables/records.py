"""JSON lines, a JSON list of objects, or an API's answer that wraps such a list."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.grid import Grid, check_shape, text_cells

# Numbers stay text, so that no digit is lost to a float.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_REMARK = re.compile(r"^(?:#|//|```).*", re.MULTILINE)
_LARGE = 2**18
_NESTED_OR_LONG_NUMBER = r'":\s*(?:[\[{]|-?[\d.]{17,})'


def read_records(path: Path, content: bytes) -> Grid:
    """`content` is UTF-8. Rows are numbered by line, or by their place in the list."""
    check_shape(path, content.count(b"\n"), 1, len(content))
    if len(content) > _LARGE and (cells := _read_flat_lines(path, content)) is not None:
        return Grid(cells.columns, cells, 1)
    records = _parse(path, _REMARK.sub("", re.sub("\r\n?", "\n", content.decode())))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: expected an object with named fields.")
    header = list({key: None for record in records for key in record})
    if not header:
        raise InputError(f"{path} has no rows.")
    check_shape(path, len(records), len(header), len(content))
    rows = [[_as_text(record.get(key)) for key in header] for record in records]
    return Grid(header, text_cells(rows, len(header)), 1)


def _read_flat_lines(path: Path, content: bytes) -> pl.DataFrame | None:
    """The cells, read at speed, if each line is a flat object whose numbers fit a float."""
    lines = pl.read_lines(content).to_series()
    plain = lines.str.starts_with("{") & ~lines.str.contains(_NESTED_OR_LONG_NUMBER)
    if not plain.all():
        return None
    try:
        keys = pl.scan_ndjson(content, infer_schema_length=None).collect_schema().names()
        check_shape(path, len(lines), len(keys), len(content))
        return pl.read_ndjson(content, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None


def _parse(path: Path, text: str) -> list[Any]:
    above = 0
    try:
        document, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            return _unwrap(path, document)
        records = []
        for above, line in enumerate(text.split("\n")):  # noqa: B007
            records.append(_DECODER.decode(line) if line.strip() else {})
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {above + error.lineno}: this is not valid JSON ({error.msg}, at "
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


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return json.dumps(value)
