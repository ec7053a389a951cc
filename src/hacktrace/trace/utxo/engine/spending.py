"""Whether a spend of traced coins is followed, and if not, why."""

from hacktrace.ledger.graph import NOBODY, TransactionGraph
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers, count_below, pop, push
from hacktrace.trace.utxo.engine.layout import Buffers, Flags, Limits
from hacktrace.trace.utxo.policies import share_out

_FEW_OUTPUTS = 3


def spend(
    graph: TransactionGraph,
    flags: Flags,
    limits: Limits,
    buffers: Buffers,
    outputs: Integers,
    transaction: int,
) -> bool:
    """Settle the fate of the rows that arrived. If they move, hand their parts to the outputs."""
    rows, arrived, tally = buffers.rows, buffers.arrived, buffers.tally
    fee = buffers.fees[tally[col.FOLLOWED] : tally[col.FOLLOWED] + 1]
    decided = flags_in(flags.transactions, transaction)
    senders, hops, estimated, most = decided, limits.hops, 0, 0
    for part in range(col.PARTS):
        fee[0, part] = 0
    for at in range(tally[col.ARRIVED]):
        row = arrived[at]
        buffers.numbers[at] = rows[row, col.OUTPUT]
        senders |= rows[row, col.FLAGS]
        hops, estimated = min(hops, rows[row, col.HOPS]), estimated | rows[row, col.ESTIMATED]
        for part in range(col.PARTS):
            fee[0, part] += rows[row, part]
    for policy in range(col.LOWER):
        most = max(most, fee[0, policy])
    inputs = buffers.inputs[: graph.first_input[transaction + 1] - graph.first_input[transaction]]
    total, exact = load_inputs(graph, buffers, inputs, transaction)
    paid, receivers = weigh_outputs(outputs, flags.owners)
    total, exact = max(total, paid), exact and total >= paid
    swept, strangers = False, 0
    is_wide = len(inputs) > limits.strangers or senders & col.SUSPECT > 0
    may_be_service = not senders & col.OWN and transaction >= limits.services_from
    if paid and may_be_service and (receivers & (col.SERVICE | col.HOT) or is_wide):
        traced, strangers = count_owners(
            inputs, buffers.mixes, tally[col.MIX_EDGES], buffers.sorting
        )
        swept = is_sweep_into_service(traced, strangers, senders, receivers)
        if not swept and (strangers >= limits.strangers or receivers & col.SERVICE):
            swept = is_sweep(outputs, traced, strangers, receivers, buffers.sorting)

    free = not senders & col.THROUGH
    if decided & col.END:
        fate = col.STOPPED
    elif free and most < limits.dust:
        fate = col.DUST
    elif not len(outputs):
        fate = col.UNSEEN
    elif free and graph.coinjoin[transaction]:
        fate = col.MIXED
    elif free and swept:
        fate = col.SWEPT
    elif free and senders & (col.SUSPECT | col.MEMO) and may_be_service:
        fate = col.SUSPECTED
    elif limits.needs_order and not exact:
        fate = col.UNKNOWN_INPUTS
    elif free and most < limits.diluted_below and most < limits.dilution * total:
        fate = col.DILUTED
    elif tally[col.FOLLOWED] >= limits.transactions or hops >= limits.hops:
        fate = col.UNSEEN
    else:
        fate = col.MOVED

    for at in range(tally[col.ARRIVED]):
        rows[arrived[at], col.FATE], rows[arrived[at], col.STRANGERS] = fate, strangers
    if fate == col.MIXED:
        for edge in range(2):
            buffers.mixes[tally[col.MIX_EDGES]] = graph.first_output[transaction + edge]
            tally[col.MIX_EDGES] += 1
        buffers.mixed[col.HOPS] = hops + 1
        for part in range(col.PARTS):
            buffers.mixed[part] += fee[0, part]
    elif fate == col.MOVED:
        share_out(inputs, outputs, fee, total, exact)
        fee[0, col.VALUE], fee[0, col.TRANSACTION] = total - paid, transaction
        fee[0, col.ESTIMATED] = not exact
        for at in range(len(outputs)):
            outputs[at, col.HOPS], outputs[at, col.ESTIMATED] = hops + 1, estimated | (not exact)
        tally[col.FOLLOWED] += 1
    return fate == col.MOVED


def refund(flags: Flags, buffers: Buffers, outputs: Integers, transaction: int, row: int) -> None:
    """As if the refund spent the swapped output alone, with what the vault kept as its fee."""
    swapped, tally = buffers.rows[row : row + 1], buffers.tally
    fee = buffers.fees[tally[col.FOLLOWED] : tally[col.FOLLOWED] + 1]
    which = count_below(flags.refunded, len(flags.refunded), swapped[0, col.OUTPUT])
    at = flags.refund_outputs[which] - outputs[0, col.OUTPUT]
    for part in range(col.PARTS):
        fee[0, part] = swapped[0, part]
    share_out(swapped, outputs[at : at + 1], fee, swapped[0, col.VALUE], True)
    fee[0, col.VALUE] = swapped[0, col.VALUE] - outputs[at, col.VALUE]
    fee[0, col.TRANSACTION], fee[0, col.ESTIMATED] = transaction, 0
    outputs[at, col.HOPS] = swapped[0, col.HOPS] + 1
    outputs[at, col.ESTIMATED], swapped[0, col.FATE] = swapped[0, col.ESTIMATED], col.MOVED
    tally[col.FOLLOWED] += 1


def flags_in(table: Integers, number: int) -> int:
    at = count_below(table, len(table), number << col.FLAG_BITS)
    flags: int = table[at] - (number << col.FLAG_BITS) if at < len(table) else 0
    return flags if flags < 1 << col.FLAG_BITS else 0


def load_inputs(
    graph: TransactionGraph, buffers: Buffers, inputs: Integers, transaction: int
) -> tuple[int, bool]:
    """Returns the sum of the known values, and whether all are known."""
    rows, count = buffers.rows, buffers.tally[col.ARRIVED]
    total, exact = 0, True
    for at in range(len(inputs)):
        spent = graph.spent_output[graph.first_input[transaction] + at]
        place = count_below(buffers.numbers, count, spent)
        row = buffers.arrived[place] if place < count and buffers.numbers[place] == spent else -1
        for part in range(col.PARTS):
            inputs[at, part] = rows[row, part] if row >= 0 else 0
        if row >= 0:
            value, inputs[at, col.OWNER] = rows[row, col.VALUE], rows[row, col.OWNER]
        elif spent >= 0:
            value, inputs[at, col.OWNER] = graph.value[spent], graph.owner[spent]
        else:
            value = graph.outside_value[-1 - spent]
            inputs[at, col.OWNER] = graph.outside_owner[-1 - spent]
        inputs[at, col.OUTPUT], inputs[at, col.VALUE] = spent, value
        total, exact = total + max(value, 0), exact and value >= 0
    return total, exact


def count_owners(
    inputs: Integers, mixes: Integers, mix_edges: int, heap: Integers
) -> tuple[int, int]:
    """How many of the inputs' owners bring traced coins, and how many are strangers.

    What comes out of a CoinJoin that the trace entered may well be the thief's again, so it is no
    stranger's.
    """
    strangers = traced = 0
    for at in range(len(inputs)):
        if inputs[at, col.UPPER]:
            push(heap, 2 * inputs[at, col.OWNER])
        elif 0 <= inputs[at, col.VALUE] <= col.SPRINKLED:
            continue
        elif inputs[at, col.OWNER] == NOBODY:
            strangers += 1
        elif count_below(mixes, mix_edges, inputs[at, col.OUTPUT] + 1) % 2 == 0:
            push(heap, 2 * inputs[at, col.OWNER] + 1)
    last = -1
    while heap[0]:
        key = pop(heap)
        if key >> 1 != last:
            strangers += key & 1
            traced += 1 - (key & 1)
        last = key >> 1
    return traced, strangers


def weigh_outputs(outputs: Integers, owners: Integers) -> tuple[int, int]:
    """Their sum, and their flags: those of a service that all have, PASSING if the largest has
    that, and HOT if one of a few has."""
    paid, largest, shared, some = 0, 0, col.SERVICE | col.COLLECTOR, 0
    for at in range(len(outputs)):
        paid += outputs[at, col.VALUE]
        largest = at if outputs[at, col.VALUE] > outputs[largest, col.VALUE] else largest
        if outputs[at, col.VALUE] and (shared or len(outputs) <= _FEW_OUTPUTS):
            own = flags_in(owners, outputs[at, col.OWNER])
            shared, some = shared & own, some | own
    passing = flags_in(owners, outputs[largest, col.OWNER]) & col.PASSING if paid else 0
    return paid, passing or shared | (some & col.HOT if len(outputs) <= _FEW_OUTPUTS else 0)


def is_sweep_into_service(traced: int, strangers: int, senders: int, receivers: int) -> bool:
    """Whether the inputs are the service's deposits, rather than the thief's payment to it."""
    if receivers & col.COLLECTOR or (receivers & col.HOT and senders & col.SUSPECT):
        return True
    enough = strangers >= col.STRANGERS_INTO_A_SERVICE and 2 * strangers >= traced
    return enough and receivers & col.HOT > 0


def is_sweep(
    outputs: Integers, traced: int, strangers: int, receivers: int, heap: Integers
) -> bool:
    """Whether a spend of many strangers' coins gathers deposits or pays withdrawals from them."""
    if strangers < col.STRANGERS_IN_A_SWEEP or 2 * strangers < traced:
        return False  # a thief gathers the loot
    for at in range(len(outputs)):
        if outputs[at, col.VALUE]:
            push(heap, outputs[at, col.VALUE])
    paid, repeated, last = heap[0], 0, 0
    while heap[0]:
        value = pop(heap)
        repeated, last = repeated + (value == last), value
    if paid <= _FEW_OUTPUTS:
        return not receivers & col.PASSING or strangers >= col.STRANGERS_WHATEVER_THE_RECEIVER
    # A mix of a kind that we do not know often pays the same amount.
    return bool(4 * repeated < paid)
