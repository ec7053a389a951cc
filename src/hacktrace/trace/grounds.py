"""The grounds of a stop in a table's cell: stored as codes, and put into words when shown."""

from collections.abc import Iterable
from typing import Any

import msgspec
import polars as pl

from hacktrace.notices import Notice


def as_codes(notices: Iterable[str]) -> str | None:
    stored = [Notice.from_stored(notice).stored() for notice in notices]
    return msgspec.json.encode(stored).decode() if stored else None


def in_words(codes: pl.Series) -> pl.Series:
    distinct = codes.drop_nulls().unique()
    stored = (msgspec.json.decode(each, type=list[dict[str, Any]]) for each in distinct)
    sentences = pl.Series([" ".join(map(Notice.from_stored, s)) for s in stored], dtype=pl.String)
    return codes.replace_strict(distinct, sentences, default=None, return_dtype=pl.String)
