"""Going back to an earlier state: after a reorg, or after a run that did not finish."""

from bisect import bisect_left
from operator import itemgetter

import numpy as np

from hacktrace.ledger.graph import NOBODY
from hacktrace.ledger.index.clusters import ALONE
from hacktrace.ledger.index.manifest import BLOCK_TOTALS, COLUMNS, MARKS
from hacktrace.ledger.index.pages import page_count
from hacktrace.ledger.index.store import mapped
from hacktrace.ledger.index.tables import ROW
from hacktrace.ledger.index.writer import Writer, in_slices


def drop_blocks_from(writer: Writer, height: int) -> None:
    """Shorten every column and table. The marks still need clearing."""
    store, blocks = writer.view(), height - writer.manifest.first_height
    transactions = int(store["first_transaction"][blocks])
    outputs = int(store["first_output"][transactions])
    owners, outside = int(store["first_owner"][blocks]), int(store["first_outside"][blocks])
    joins = bisect_left(store["join"], transactions, key=itemgetter(0))
    lengths = {
        "block_hash block_time": blocks,
        " ".join(BLOCK_TOTALS): blocks + 1,
        "txid coinjoin fingerprint": transactions,
        "first_input first_output": transactions + 1,
        "spent_output signing": store["first_input"][transactions],
        "value owner spender": outputs,
        "link": owners,
        "first_script_byte": owners + 1,
        "script_byte": store["first_script_byte"][owners],
        "outside_txid outside_vout outside_value outside_owner": outside,
        "key_output key_script": np.searchsorted(store["key_output"], outputs),
        "outside_key_output outside_key_script": np.searchsorted(
            store["outside_key_output"], outside
        ),
        "join": joins,
    }
    ends = {"txids": transactions, "owners": owners, "payments": outputs, "joins": joins}
    for table, end_row in ends.items():
        _cut_table(writer, table, end_row)
    for column in MARKS:
        writer.changed(column, np.arange(page_count(column, writer.length(column))))
    writer.manifest.lengths = {
        name: int(rows) for names, rows in lengths.items() for name in names.split()
    }
    writer.manifest.reorgs += 1


def clear_marks(writer: Writer) -> None:
    """Remove the marks that point past the committed end. Safe to interrupt, and to repeat."""
    for column, unset in (("spender", NOBODY), ("link", ALONE)):
        path, end = writer.folder / column, writer.length(MARKS[column])
        for marks in in_slices(mapped(path, COLUMNS[column], writer.length(column), writable=True)):
            marks[(marks >= end) & (marks != unset)] = unset
        writer.changed(column, np.arange(0))


def _cut_table(writer: Writer, table: str, end_row: int) -> None:
    runs = [run for run in writer.manifest.runs[table] if run.first_row < end_row]
    if runs and runs[-1].end_row > end_row:
        store, last, size = writer.view(), runs.pop(), 0
        cut = writer.new_run(last.first_row, end_row, 0)
        for part in in_slices(store.entries(last)):
            store.write(cut.file, size, kept := part[part & ROW < end_row - last.first_row])
            size += len(kept)
        runs.append(cut._replace(entries=size))
    writer.manifest.runs[table] = [run for run in runs if run.entries]
