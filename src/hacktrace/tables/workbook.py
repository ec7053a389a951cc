"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from functools import reduce
from pathlib import Path

import fastexcel
import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.grid import HEAD_ROWS, Grid, HeaderScore, check_shape, float_text
from hacktrace.tables.text import INVISIBLE, check_expansion

_ROW = re.compile(rb'<row r="(\d{1,9})"')
_FAR_COLUMN = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>')  # past Z, and with content


def read_workbook(path: Path, content: bytes, score: HeaderScore, sheet: str | None) -> Grid:
    """The named sheet, or the one whose header has the most known names."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_size(path, content)
        book = fastexcel.read_excel(content)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}, only {book.sheet_names}.")
        sheets = {
            name: _load(book, name, "string") for name in book.sheet_names if sheet in (None, name)
        }
        name, header, at = _choose(path, sheets, score)
        cells = _with_all_digits(book, name, sheets[name])[at + 1 :]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is not a workbook that can be read ({cause}). If it is a zip archive, unpack "
            "it; if it has a password, save a copy without one."
        ) from error
    return Grid(header, cells, at + 2, sheet=name if len(book.sheet_names) > 1 else None)


def _check_size(path: Path, content: bytes) -> None:
    """A sheet is read as one block that reaches to its farthest cell."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    size = sum(part.file_size for part in archive.infolist())
    check_expansion(path, len(content), size)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            xml = archive.read(name)
            rows = max(map(int, _ROW.findall(xml)), default=0)
            letters = set(_FAR_COLUMN.findall(xml)) or {b"A"}
            check_shape(path, rows, max(map(_column_number, letters)), size)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("@"), letters, 0)


def _load(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _choose(
    path: Path, sheets: dict[str, pl.DataFrame], score: HeaderScore
) -> tuple[str, list[str], int]:
    found = []
    for name, cells in sheets.items():
        rows = [[(c or "").strip(INVISIBLE) for c in row] for row in cells.head(HEAD_ROWS).rows()]
        if filled := [row for row in rows if any(row)]:
            header = max(filled, key=score)
            found.append((score(header), name, header, rows.index(header)))
    if not found:
        raise InputError(f"{path} is empty.")
    best = max(found, key=lambda candidate: candidate[0])
    alike = [name for points, name, _, _ in found if points == best[0] > 0]
    if len(alike) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, alike))} could each hold the table. "
            f"Choose one, such as `sheet={alike[0]}`."
        )
    return best[1:]


def _with_all_digits(book: fastexcel.ExcelReader, name: str, texts: pl.DataFrame) -> pl.DataFrame:
    """A number read as text has nine decimals, whichever fifteen digits its cell holds."""
    numbers = _load(book, name, "float")
    exact = [float_text(column) for column in numbers]
    spoiled = [
        text.str.contains(r"^-?(\d+\.\d+|\d{1,6}|\d{17,})$")
        & (text != digits.str.strip_suffix(".0"))
        for text, digits in zip(texts, exact, strict=True)
    ]
    if not any(column.any() for column in spoiled):
        return texts
    # Only a cell that holds a number, and not digits as text, can be read as true or false.
    is_number = _load(book, name, "boolean").select(pl.all().is_not_null())
    return pl.DataFrame(
        digits.zip_with((bad & number).fill_null(False), text)
        for text, digits, bad, number in zip(texts, exact, spoiled, is_number, strict=True)
    )
