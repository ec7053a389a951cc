"""The walk itself. Its memory and time follow the trace, whatever the size of the graph."""

from typing import NamedTuple

from hacktrace.compiled import kernel
from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.engine import layout as col
from hacktrace.trace.engine.heap import Integers, count_below, pop, push
from hacktrace.trace.engine.rules import Flags, Floors, count_strangers, flags_in, is_sweep
from hacktrace.trace.policies import share_out

ROW_BITS = 31
OUT_OF_ROOM = -1


class Room(NamedTuple):
    """Zeroed space for the walk. Every array is as long as `rows`."""

    rows: Integers
    """All outputs of each transaction that was followed or holds an entry, in chain order."""
    fees: Integers
    """A row for each transaction that was followed."""
    waiting: Integers
    """A heap of rows, by the transaction that spends them."""
    arrived: Integers
    """The rows that the current transaction spends. `numbers` has their OUTPUT."""
    numbers: Integers
    inputs: Integers
    owners: Integers
    mixes: Integers
    mixed: Integers
    """One row: what went into CoinJoins and has not been claimed."""


@kernel
def walk(
    graph: TransactionGraph, entries: Integers, flags: Flags, floors: Floors, room: Room
) -> tuple[int, int]:
    """Fill `room.rows` and `room.fees`, and return how many of each were used.

    `entries` are the seeds and, where FATE is MIXED, the claims, in chain order. Each is left
    with the parts that it added.
    """
    rows, waiting, arrived = room.rows, room.waiting, room.arrived
    size = len(graph.first_output) - 1
    used = followed = entry = mix_edges = 0
    while waiting[0] or entry < len(entries):
        transaction = waiting[1] >> ROW_BITS if waiting[0] else size
        if entry < len(entries):
            transaction = min(transaction, entries[entry, col.TRANSACTION])
        first, end = graph.first_output[transaction], graph.first_output[transaction + 1]
        width = graph.first_input[transaction + 1] - graph.first_input[transaction]
        if max(used + end - first, width, followed, mix_edges) + 2 >= len(rows):
            return OUT_OF_ROOM, OUT_OF_ROOM
        outputs = rows[used : used + end - first]
        for at in range(end - first):
            outputs[at, col.VALUE] = graph.value[first + at]
            outputs[at, col.OWNER] = graph.owner[first + at]
            outputs[at, col.OUTPUT] = first + at
            outputs[at, col.TRANSACTION] = transaction
        count = 0
        while waiting[0] and waiting[1] >> ROW_BITS == transaction:
            arrived[count] = pop(waiting) - (transaction << ROW_BITS)
            count += 1
        fate = col.UNTOUCHED
        if count:
            fate = _spend(
                graph, flags, floors, room, outputs, transaction, count, followed, mix_edges
            )
        if fate == col.MIXED:
            room.mixes[mix_edges], room.mixes[mix_edges + 1] = first, end
            mix_edges += 2
        touched = fate == col.MOVED
        followed += touched
        while entry < len(entries) and entries[entry, col.TRANSACTION] == transaction:
            _enter(entries[entry], outputs[entries[entry, col.OUTPUT] - first], room.mixed)
            entry, touched = entry + 1, True
        if not touched:
            continue
        for row in range(used, used + end - first):
            if rows[row, col.UPPER]:
                spender = int(graph.spender[rows[row, col.OUTPUT]])
                own = flags_in(flags.outputs, rows[row, col.OUTPUT])
                rows[row, col.FLAGS] = own or flags_in(flags.owners, rows[row, col.OWNER])
                rows[row, col.FATE] = col.UNSPENT
                if rows[row, col.FLAGS] & col.END and (
                    own or not flags_in(flags.transactions, spender) & col.THROUGH
                ):
                    rows[row, col.FATE] = col.ENDED
                elif spender < size:
                    push(waiting, (spender << ROW_BITS) + row)
        used += end - first
    return used, followed


@kernel
def _spend(
    graph: TransactionGraph,
    flags: Flags,
    floors: Floors,
    room: Room,
    outputs: Integers,
    transaction: int,
    count: int,
    followed: int,
    mix_edges: int,
) -> int:
    """Settle the fate of the rows that arrived, and hand their parts on if it is to move."""
    rows, fee = room.rows, room.fees[followed]
    senders, hops, estimated = flags_in(flags.transactions, transaction), floors.hops, 0
    stopped = senders & col.END
    for part in range(col.PARTS):
        fee[part] = 0
    for at in range(count):
        row = room.arrived[at]
        room.numbers[at] = rows[row, col.OUTPUT]
        senders |= rows[row, col.FLAGS]
        hops, estimated = min(hops, rows[row, col.HOPS]), estimated | rows[row, col.ESTIMATED]
        for part in range(col.PARTS):
            fee[part] += rows[row, part]
    most = max(fee[col.HAIRCUT], fee[col.FIFO], fee[col.LIFO], fee[col.TIHO], fee[col.LIBR])
    inputs = room.inputs[: graph.first_input[transaction + 1] - graph.first_input[transaction]]
    total, exact = _load_inputs(graph, room, inputs, transaction, count)
    paid, receivers = 0, col.SERVICE | col.COLLECTOR
    for at in range(len(outputs)):
        paid += outputs[at, col.VALUE]
        if receivers and outputs[at, col.VALUE]:
            receivers &= flags_in(flags.owners, outputs[at, col.OWNER])
    total, exact = max(total, paid), exact and total >= paid
    swept, strangers = False, 0
    if paid and not senders & col.SEED and (receivers or len(inputs) > col.STRANGERS_IN_A_SWEEP):
        traced, strangers = count_strangers(inputs, room.mixes, mix_edges, room.owners)
        swept = is_sweep(len(inputs), outputs, traced, strangers, senders, receivers)
        swept = swept and (floors.detect_services or receivers != 0)

    free = not senders & col.THROUGH
    if stopped:
        fate = col.STOPPED
    elif free and most < floors.dust:
        fate = col.DUST
    elif not len(outputs):
        fate = col.UNSEEN
    elif free and graph.coinjoin[transaction]:
        fate = col.MIXED
    elif free and swept:
        fate = col.SWEPT
    elif free and senders & col.SUSPECT and not senders & col.SEED:
        fate = col.SUSPECTED
    elif floors.needs_order and not exact:
        fate = col.UNKNOWN_INPUTS
    elif free and most < floors.diluted_below and most < floors.dilution * total:
        fate = col.DILUTED
    elif followed >= floors.transactions or hops >= floors.hops:
        fate = col.UNSEEN
    else:
        fate = col.MOVED

    for at in range(count):
        rows[room.arrived[at], col.FATE], rows[room.arrived[at], col.STRANGERS] = fate, strangers
    if fate == col.MIXED:
        room.mixed[col.HOPS] = hops + 1
        for part in range(col.PARTS):
            room.mixed[part] += fee[part]
    if fate == col.MOVED:
        share_out(inputs, outputs, fee, total, exact)
        fee[col.VALUE], fee[col.TRANSACTION] = total - paid, transaction
        fee[col.ESTIMATED] = not exact
        for at in range(len(outputs)):
            outputs[at, col.HOPS] = hops + 1
            outputs[at, col.ESTIMATED] = estimated | (not exact)
    return fate


@kernel
def _load_inputs(
    graph: TransactionGraph, room: Room, inputs: Integers, transaction: int, count: int
) -> tuple[int, bool]:
    """Returns the sum of the known values, and whether all are known."""
    total, exact = 0, True
    for at in range(len(inputs)):
        spent = graph.spent_output[graph.first_input[transaction] + at]
        place = count_below(room.numbers, count, spent)
        traced = place < count and room.numbers[place] == spent
        for part in range(col.PARTS):
            inputs[at, part] = room.rows[room.arrived[place], part] if traced else 0
        if spent >= 0:
            value, owner = graph.value[spent], graph.owner[spent]
        else:
            value, owner = graph.outside_value[-1 - spent], graph.outside_owner[-1 - spent]
        inputs[at, col.OUTPUT], inputs[at, col.OWNER], inputs[at, col.VALUE] = spent, owner, value
        total, exact = total + max(value, 0), exact and value >= 0
    return total, exact


@kernel
def _enter(entry: Integers, output: Integers, mixed: Integers) -> None:
    """A seed adds what is certainly not counted yet, and a claim takes that out of the mixes."""
    free = output[col.VALUE] - output[col.UPPER]
    claim = entry[col.FATE] == col.MIXED
    if not claim:
        output[col.HOPS] = 0 if free else output[col.HOPS]
    elif not output[col.UPPER]:
        output[col.HOPS] = mixed[col.HOPS]
    for part in range(col.PARTS):
        entry[part] = min(free, mixed[part]) if claim else free
        mixed[part] -= entry[part] * claim
        output[part] += entry[part]
