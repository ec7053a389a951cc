"""Going back to an earlier state: after a reorg, or after a run that did not finish."""

from bisect import bisect_left

import numpy as np

from hacktrace.ledger.graph import NOBODY
from hacktrace.ledger.index.clusters import ALONE, ANCHOR
from hacktrace.ledger.index.manifest import BLOCK_TOTALS
from hacktrace.ledger.index.store import Store
from hacktrace.ledger.index.writer import Writer, in_slices


def drop_blocks_from(writer: Writer, height: int) -> None:
    """Shorten every column and table. The marks still need clearing."""
    store, blocks = writer.view(), height - writer.manifest.first_height
    transactions = int(store["first_transaction"][blocks])
    outputs = int(store["first_output"][transactions])
    owners, outside = int(store["first_owner"][blocks]), int(store["first_outside"][blocks])
    joins = bisect_left(store["join"][:, 0], transactions)
    lengths = {
        "block_hash block_time": blocks,
        " ".join(BLOCK_TOTALS): blocks + 1,
        "txid coinjoin": transactions,
        "first_input first_output": transactions + 1,
        "spent_output": store["first_input"][transactions],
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
    writer.manifest.lengths = {
        name: int(rows) for names, rows in lengths.items() for name in names.split()
    }
    ends = {"txids": transactions, "owners": owners, "payments": outputs, "joins": joins}
    for table, end_row in ends.items():
        writer.cut_table(table, end_row)
    writer.manifest.reorgs += 1


def clear_marks(store: Store) -> None:
    """Remove the marks that point past this state's end. Safe to interrupt, and to repeat."""
    transactions, link = len(store["txid"]), store["link"]
    for spenders in in_slices(store["spender"]):
        spenders[(spenders >= transactions) & (spenders != NOBODY)] = NOBODY
    for links in in_slices(link):
        links[(links >= len(store["join"])) & (links != ALONE)] = ALONE
    for joins in in_slices(store["join"]):
        standing = joins[link[joins[:, 1]] >= ANCHOR]
        np.maximum.at(link, standing[:, 1], standing[:, 2] + ANCHOR)
