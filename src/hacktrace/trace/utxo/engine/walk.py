"""The walk itself. Its memory and time follow the trace, whatever the size of the graph.

This module, `spending`, `heap` and `policies` run both as they are and compiled, so they keep to
integers, loops and indexing.
"""

from hacktrace.ledger.graph import PAGE_BITS, TransactionGraph
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers, count_below, pop, push
from hacktrace.trace.utxo.engine.layout import Buffers, Flags, Limits
from hacktrace.trace.utxo.engine.spending import flags_in, refund, spend

OUT_OF_ROOM, UNCHECKED = -1, -2
_ROW_BITS = 31


def walk(
    graph: TransactionGraph, entries: Integers, flags: Flags, limits: Limits, buffers: Buffers
) -> tuple[int, int]:
    """Fill `buffers.rows` and `buffers.fees`, and return how many of each were used.

    `entries` are the seeds and, where FATE is MIXED, the claims, in chain order. Each is left
    with the parts that it added. UNCHECKED comes with a page, as `first_unchecked` gives it, and
    the walk goes on where it stopped when it is called again.
    """
    rows, waiting, arrived, tally = buffers.rows, buffers.waiting, buffers.arrived, buffers.tally
    size = len(graph.first_output) - 1
    used, entry = tally[col.USED], tally[col.ENTRY]
    while waiting[0] or entry < len(entries):
        transaction = waiting[1] >> _ROW_BITS if waiting[0] else size
        if entry < len(entries):
            transaction = min(transaction, entries[entry, col.TRANSACTION])
        page = first_unchecked(graph, buffers.checked, transaction)
        if page >= 0:
            tally[col.USED], tally[col.ENTRY] = used, entry
            return UNCHECKED, page
        first, end = graph.first_output[transaction], graph.first_output[transaction + 1]
        width = graph.first_input[transaction + 1] - graph.first_input[transaction]
        if max(used + end - first, max(width, tally[col.MIX_EDGES])) + 2 >= len(rows):
            return OUT_OF_ROOM, OUT_OF_ROOM
        outputs = rows[used : used + end - first]
        for at in range(end - first):
            outputs[at, col.VALUE] = graph.value[first + at]
            outputs[at, col.OWNER] = graph.owner[first + at]
            outputs[at, col.OUTPUT], outputs[at, col.TRANSACTION] = first + at, transaction
        tally[col.ARRIVED], refunded = 0, -1
        while waiting[0] and waiting[1] >> _ROW_BITS == transaction:
            row = pop(waiting) - (transaction << _ROW_BITS)
            if rows[row, col.FLAGS] & col.REFUNDED:
                refunded = row
            else:
                arrived[tally[col.ARRIVED]] = row
                tally[col.ARRIVED] += 1
        touched = refunded >= 0
        if tally[col.ARRIVED]:
            touched = spend(graph, flags, limits, buffers, outputs, transaction)
        elif touched:
            refund(flags, buffers, outputs, transaction, refunded)
        while entry < len(entries) and entries[entry, col.TRANSACTION] == transaction:
            row = used + entries[entry, col.OUTPUT] - first
            enter(entries[entry : entry + 1], rows[row : row + 1], buffers.mixed)
            entry, touched = entry + 1, True
        if not touched:
            continue
        for row in range(used, used + end - first):
            if rows[row, col.UPPER]:
                spender = min(size, graph.spender[rows[row, col.OUTPUT]])
                own = flags_in(flags.outputs, rows[row, col.OUTPUT])
                rows[row, col.FLAGS] = own or flags_in(flags.owners, rows[row, col.OWNER])
                rows[row, col.FATE] = col.UNSPENT
                if rows[row, col.FLAGS] & col.END and (
                    own or not flags_in(flags.transactions, spender) & col.THROUGH
                ):
                    rows[row, col.FATE] = col.ENDED
                    if own & col.REFUNDED:
                        at = count_below(flags.refunded, len(flags.refunded), rows[row, col.OUTPUT])
                        push(waiting, (flags.refund_transactions[at] << _ROW_BITS) + row)
                elif spender < size:
                    push(waiting, (spender << _ROW_BITS) + row)
        used += end - first
    return used, tally[col.FOLLOWED]


def first_unchecked(graph: TransactionGraph, checked: Integers, transaction: int) -> int:
    """Four times a page that this transaction needs, plus its group of columns; or -1."""
    page = unchecked_in(checked, col.TRANSACTIONS, transaction, transaction + 2)
    if page >= 0:
        return page
    first, end = graph.first_input[transaction], graph.first_input[transaction + 1]
    made = graph.first_output[transaction], graph.first_output[transaction + 1]
    page = max(
        unchecked_in(checked, col.INPUTS, first, end),
        unchecked_in(checked, col.OUTPUTS, made[0], made[1]),
    )
    while page < 0 and first < end:
        spent = graph.spent_output[first]
        group, row = (col.OUTPUTS, spent) if spent >= 0 else (col.OUTSIDE, -1 - spent)
        page, first = unchecked_in(checked, group, row, row + 1), first + 1
    return page


def unchecked_in(checked: Integers, group: int, first: int, end: int) -> int:
    for page in range(first >> PAGE_BITS, (end - 1 >> PAGE_BITS) + 1):
        if not checked[group, page]:
            return 4 * page + group
    return -1


def enter(entry: Integers, output: Integers, mixed: Integers) -> None:
    """A seed adds what is certainly not counted yet, and a claim takes that out of the mixes."""
    free = output[0, col.VALUE] - output[0, col.UPPER]
    claim = entry[0, col.FATE] == col.MIXED
    if free and not claim:
        output[0, col.HOPS] = 0
    elif not output[0, col.UPPER]:
        output[0, col.HOPS] = mixed[col.HOPS]
    for part in range(col.PARTS):
        entry[0, part] = min(free, mixed[part]) if claim else free
        mixed[part] -= entry[0, part] * claim
        output[0, part] += entry[0, part]
