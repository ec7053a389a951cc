"""A trace as the files of a case: JSON, and Parquet that any tool opens."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import polars as pl

from hacktrace.errors import InputError, StoreError

Content = bytes | pl.DataFrame
"""A table stays a table until it is written."""
Files = Mapping[str, Content]

LABELS = "evidence/labels.parquet"
_MOST_ROWS_A_BYTE = 10


def json_bytes(document: Any) -> bytes:
    """The same bytes for the same content."""
    return msgspec.json.format(msgspec.json.encode(document, enc_hook=str)) + b"\n"


def read_json[T](files: Files, name: str, kind: type[T]) -> T:
    content = files[name]
    assert isinstance(content, bytes)
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise ValueError(f"{name}: {error}") from error


def read_parquet(content: Content, schema: pl.Schema) -> pl.DataFrame:
    if isinstance(content, pl.DataFrame):
        return content.select(schema.names()).cast(schema)
    scan = pl.scan_parquet(content)
    if scan.select(pl.len()).collect().item() > _MOST_ROWS_A_BYTE * len(content):
        raise ValueError("a table unpacks to more rows than any trace of its size has")
    return scan.select(schema.names()).cast(schema).collect().rechunk()


@contextmanager
def reading(case: str) -> Iterator[None]:
    """Whatever a case's files make go wrong inside, the case is damaged."""
    malformed = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError
    unreadable = InputError, pl.exceptions.PolarsError, pl.exceptions.PanicException
    try:
        yield
    except (*malformed, *unreadable) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        cause = f"{cause} is missing" if isinstance(error, KeyError) else cause
        raise StoreError(
            f"The case {case} is damaged ({cause}). Restore it from a copy."
        ) from error
