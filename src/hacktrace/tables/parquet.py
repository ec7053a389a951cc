"""Writing Parquet."""

import io

import polars as pl


def parquet_bytes(table: pl.DataFrame) -> bytes:
    """The same bytes for the same table, however it is chunked and however many cores write it."""
    buffer = io.BytesIO()
    table.rechunk().write_parquet(buffer, compression_level=1, row_group_size=100_000)
    return buffer.getvalue()
