"""A document as JSON text, with every amount exact."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
lazy import polars as pl

from hacktrace.notices import Notice, as_options


def to_json(document: Any) -> str:
    """Takes arrays, tables and dataclasses. `notices` get their codes beside them."""
    if isinstance(document, dict) and "notices" in document:
        codes = [Notice.from_stored(notice).stored() for notice in document["notices"]]
        document = document | {
            "notices": [*map(as_options, document["notices"])],
            "notice_codes": codes,
        }
    return msgspec.json.Encoder(enc_hook=_plain, decimal_format=_number).encode(document).decode()


def _number(amount: Decimal) -> msgspec.Raw:
    return msgspec.Raw(f"{amount:f}".encode())


def _plain(value: Any) -> Any:
    if isinstance(value, Notice | Path):
        return as_options(value) if isinstance(value, Notice) else str(value)
    return msgspec.Raw(_rows(value).encode()) if hasattr(value, "schema") else value.tolist()


def _rows(table: pl.DataFrame) -> str:
    """A list of objects. Left to itself, polars would quote decimals, and codes that are JSON."""
    bare = [n for n, kind in table.schema.items() if kind.is_decimal() or n == "detail_codes"]
    opening = pl.struct(pl.exclude(bare)).struct.json_encode().str.strip_suffix("}")
    rest = [f',"{name}":' + pl.col(name).cast(pl.String).fill_null("null") for name in bare]
    return f"[{table.select(pl.concat_str(opening, *rest, pl.lit('}')).str.join(',')).item()}]"
