"""Writing tables that will be opened in a spreadsheet, where a stranger's text must stay text."""

import io
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import polars as pl
lazy from xlsxwriter import Workbook

from hacktrace.errors import InputError

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
MAX_SHEET_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767
_EXCEL_DIGITS = 15
_NO_DATE = datetime(2000, 1, 1)  # in place of now, so that the same case gives the same bytes
_NEEDS_ESCAPE = r"^\s*[=+\-@'＝＋－＠]|^[\t\r]"  # noqa: RUF001


def csv_bytes(table: pl.DataFrame) -> bytes:
    """A spreadsheet runs a cell that starts like a formula, so an apostrophe goes before it."""
    text = pl.col(pl.String)
    escaped = pl.when(text.str.contains(_NEEDS_ESCAPE)).then("'" + text).otherwise(text)
    return table.with_columns(escaped.name.keep()).write_csv(datetime_format=TIME_FORMAT).encode()


def workbook_bytes(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    """An Excel workbook with no formulas or links. What Excel would round is written as text."""
    for name, table in sheets.items():
        _check_fits(name, table)
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True}) as book:
        book.set_properties({"created": _NO_DATE})
        for name, table in sheets.items():
            _write_sheet(book, name, pl.DataFrame([_without_loss(column) for column in table]))
    return content.getvalue()


def _check_fits(name: str, table: pl.DataFrame) -> None:
    advice = "Export CSV or Parquet instead."
    if table.height > MAX_SHEET_ROWS:
        raise InputError(
            f"The sheet {name} would have {table.height:,} rows, and Excel holds "
            f"{MAX_SHEET_ROWS:,}. {advice}"
        )
    for column in table.select(pl.col(pl.String)):
        if (column.str.len_chars() > MAX_CELL_CHARACTERS).any():
            raise InputError(
                f"A text in the column {column.name} is longer than the {MAX_CELL_CHARACTERS:,} "
                f"characters that an Excel cell holds. {advice}"
            )


def _without_loss(column: pl.Series) -> pl.Series:
    if column.dtype.is_decimal():
        digits = column.cast(pl.String).str.replace(r"(\.\d*?)0+$", "${1}")
        digits = digits.str.replace_all(r"^[-0.]+|\.", "")
        if (digits.str.len_bytes() > _EXCEL_DIGITS).any():
            return column.cast(pl.String)
    elif column.dtype == pl.Datetime:
        if (column.dt.microsecond() > 0).any():
            return column.dt.to_string(TIME_FORMAT)
        return column.dt.replace_time_zone(None)
    return column.cast(pl.String) if column.dtype == pl.Enum else column


def _write_sheet(book: Any, name: str, table: pl.DataFrame) -> None:
    sheet = book.add_worksheet(name)

    def write_text(row: int, at: int, text: str, _: Any) -> None:
        if text.startswith("<r>"):  # XlsxWriter would take it for XML of its own
            sheet.write_rich_string(row, at, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, at, text)

    writers: list[tuple[Callable[..., None], Any]] = []
    bold = book.add_format({"bold": True})
    for at, column in enumerate(table):
        sheet.write_string(0, at, column.name, bold)
        sheet.set_column(at, at, _width(column))
        style = book.add_format({"num_format": _number_format(column.dtype)})
        writers.append((write_text if column.dtype == pl.String else sheet.write, style))
    for row, values in enumerate(table.iter_rows(), 1):
        for at, value in enumerate(values):
            if value is not None:
                write, style = writers[at]
                write(row, at, value, style)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, table.height, table.width - 1)


def _width(column: pl.Series) -> int:
    lengths = column.head(1000).cast(pl.String).str.len_chars().drop_nulls()
    return min(max([len(column.name), *lengths]) + 4, 72)


def _number_format(kind: pl.DataType) -> str:
    if isinstance(kind, pl.Decimal):
        return f"#,##0.{'0' * kind.scale}".rstrip(".")
    if kind.is_temporal():
        return "yyyy-mm-dd" if kind == pl.Date else "yyyy-mm-dd hh:mm:ss"
    return "General"
