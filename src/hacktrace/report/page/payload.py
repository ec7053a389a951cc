"""A sheet's data as the JSON that the page's scripts read."""

from typing import Any

import msgspec
import polars as pl

from hacktrace import wording
from hacktrace.report.figures.figure import Figure, Rows
from hacktrace.report.page.sheets import Sheet
from hacktrace.report.page.table import PageColumn, PageTable


def sheet_json(sheet: Sheet) -> str:
    packer = _Packer()
    document = {
        "figures": {name: packer.figure(figure) for name, figure in sheet.figures.items()},
        "tables": {
            name: packer.table(table, sheet.row_limit)
            for name, table in sheet.tables.items()
            if table.rows.height
        },
        "frames": {
            name: {cells.name: packer.cells(cells) for cells in frame}
            for name, frame in sheet.frames.items()
        },
    }
    return embedded(document | sheet.values | {"texts": list(packer.texts), "data": packer.data})


def drawings_json(sheets: list[Sheet]) -> str:
    figures = (figure for sheet in sheets for figure in sheet.figures.values())
    return embedded({figure.draw.__name__: figure.drawing() for figure in figures})


def embedded(document: Any) -> str:
    """JSON that nothing in it can lead out of a script element."""
    return msgspec.json.encode(document, enc_hook=str).replace(b"<", b"\\u003c").decode()


class _Packer:
    """Stores each text and dataset once, however many tables and figures use it."""

    def __init__(self) -> None:
        self.texts: dict[str | None, int] = {}
        self.data: list[Rows] = []
        self._positions: dict[int, int] = {}

    def figure(self, figure: Figure) -> dict[str, Any]:
        for rows in figure.datasets.values():
            if id(rows) not in self._positions:
                self._positions[id(rows)] = len(self.data)
                self.data.append(rows)
        return {
            "drawing": figure.draw.__name__,
            "settings": figure.settings(),
            "datasets": {name: self._positions[id(rows)] for name, rows in figure.datasets.items()},
        }

    def table(self, table: PageTable, limit: int) -> dict[str, Any]:
        columns = [
            {"title": column.title, "kind": column.kind, "below": column.below}
            | self.cells(_clipped(column, cells))
            for column, cells in table.cells(limit)
        ]
        return {"columns": columns, "pathBy": table.path_by}

    def cells(self, cells: pl.Series) -> dict[str, list[Any]]:
        """Amounts go as text, which stays exact where a JavaScript number would not."""
        if cells.dtype.is_integer() or cells.dtype.is_float():
            return {
                "numbers": (cells.round_sig_figs(6) if cells.dtype.is_float() else cells).to_list()
            }
        is_time = cells.dtype == pl.Datetime
        texts = cells.dt.to_string(wording.MOMENT) if is_time else cells.cast(pl.String)
        known = self.texts
        return {"texts": [known.setdefault(text, len(known)) for text in texts.to_list()]}


def _clipped(column: PageColumn, cells: pl.Series) -> pl.Series:
    if column.kind != "text":
        return cells
    long = pl.lit(cells).str.len_chars() > wording.MAX_TEXT
    short = pl.lit(cells).str.head(wording.MAX_TEXT - 1) + "…"
    return pl.select(pl.when(long).then(short).otherwise(cells)).to_series()
