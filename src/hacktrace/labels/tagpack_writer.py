"""Findings as a GraphSense TagPack."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl
import yaml


def tagpack_bytes(header: Mapping[str, Any], tags: pl.DataFrame) -> bytes:
    """`tags` has `address`, `label` and `confidence`. Its other columns go into `context`."""
    entries = [
        {key: row.pop(key) for key in ("address", "label", "confidence")}
        | {"context": json.dumps({k: v for k, v in row.items() if v is not None})}
        for row in tags.iter_rows(named=True)
    ]
    text: str = yaml.dump(
        {**header, "tags": entries}, Dumper=yaml.CSafeDumper, sort_keys=False, width=2**20
    )
    return text.encode()
