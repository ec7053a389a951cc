"""Writing tables that will be opened in a spreadsheet, where a stranger's text must stay text."""

import polars as pl

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
_NEEDS_ESCAPE = r"^\s*[=+\-@'＝＋－＠]|^[\t\r]"  # noqa: RUF001


def csv_bytes(table: pl.DataFrame) -> bytes:
    """A spreadsheet runs a cell that starts like a formula, so an apostrophe goes before it."""
    text = pl.col(pl.String)
    escaped = pl.when(text.str.contains(_NEEDS_ESCAPE)).then("'" + text).otherwise(text)
    return table.with_columns(escaped.name.keep()).write_csv(datetime_format=TIME_FORMAT).encode()
