"""The way from the theft to any output or transfer of a trace."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from hacktrace.errors import InputError
from hacktrace.trace.model import Trace


class Stretch(NamedTuple):
    """The part of a path that no earlier path shares, as rows of `Trace.outputs`."""

    rows: list[int]
    continues: tuple[int, int] | None
    """The number of an earlier path, from 1, and the row at which this one branches off it."""


class Paths:
    """At a merge, a path on a chain takes the input that brought the most stolen coins. Off the
    chain it takes the receipt that paid for the middle of the transfer, first in, first out."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def to(self, txid: str, vout: int | None = None) -> pl.DataFrame:
        """The rows of `trace.outputs` from the theft to this output or transfer."""
        return self.to_lead(txid if vout is None else f"{txid}:{vout}")[0][0]

    def to_lead(self, lead: str | None, most: int = 1) -> tuple[list[pl.DataFrame], int]:
        """The paths to a lead's largest outputs, and how many outputs it has.

        A lead is a target, a service, a label or a node. Without one it is all the deposits.
        """
        rows = self._rows_of(lead)
        paths = (self.stretches([row])[0].rows for row in rows[:most])
        return [self._trace.rows(np.array(path)) for path in paths], len(rows)

    def stretches(self, rows: Iterable[int]) -> list[Stretch]:
        """The paths to these rows, with no stretch told twice."""
        parents = self._trace.parents
        told_for: dict[int, int] = {}
        stretches = []
        for number, row in enumerate(rows, 1):
            new = []
            while row not in told_for:
                told_for[row] = number
                new.append(row)
                row = int(parents[row])  # a root is its own parent, which ends the walk
            earlier = told_for[row]
            stretches.append(Stretch(new[::-1], (earlier, row) if earlier < number else None))
        return stretches

    def _rows_of(self, lead: str | None) -> list[int]:
        trace = self._trace
        if lead is None:
            return (trace.deposits if trace.deposits.height else trace.ends)["row"].to_list()
        try:
            rows, why = trace.find(trace.normalise(lead), spent=True), ""
        except InputError as error:
            rows, why = np.empty(0, np.int64), f" No service has that name, and {error}"
        if len(rows):
            found = trace.rows(rows).with_columns(row=rows)
        elif (found := trace.deposits.filter(is_named(lead))).is_empty():
            found = trace.outputs.with_row_index("row").filter(is_named(lead))
        if found.is_empty():
            raise InputError(f"The trace does not reach {lead:.200}.{why}")
        return found.sort("stolen", descending=True, maintain_order=True)["row"].to_list()


def is_named(name: str) -> pl.Expr:
    """Whether this is a row's service, label or node, in any letter case."""
    names = pl.col("service", "label", "node").str.to_lowercase() == name.strip().lower()
    return pl.any_horizontal(names)
