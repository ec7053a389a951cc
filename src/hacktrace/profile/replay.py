"""Which part of each transfer is stolen money, when clean money joins in and values drift."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from hacktrace.notices import Notice
from hacktrace.profile.columns import Amounts, Flags, Roles, amounts_of, ends, microseconds
from hacktrace.profile.model import ALWAYS_TERMINAL, EPOCH, Counts, OutsideFunds
from hacktrace.profile.order import replay_order
from hacktrace.subnetwork.model import Role, Subnetwork

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class Replay:
    rows: Counts
    """The transfers that carry stolen money, fees included, in time order."""
    amounts: Amounts
    """Their stolen parts."""
    brought_in: int
    stopped: Flags
    """The nodes at which `stop` ended the trail."""
    notices: tuple[Notice, ...]


def replay(subnetwork: Subnetwork, has_role: Roles, outside_funds: OutsideFunds) -> Replay:
    """Follow the stolen money through the transfers, keeping each node's stolen balance.

    A source that sends more than it holds brings the difference in as newly stolen. For any other
    node, `cap` (a departure from the paper) cuts the transfer down to the balance, `add` brings
    the difference in too, and `stop` ends the trail at a node that sends more than it received.
    """
    nodes, transfers, start = subnetwork.nodes, subnetwork.transfers, subnetwork.theft_time
    senders, receivers = ends(transfers, nodes.height)
    amounts, times = amounts_of(transfers["amount"]), microseconds(transfers)
    is_source = np.append(has_role(Role.SOURCE), False)
    stopped, kept = np.zeros(nodes.height, np.bool_), (amounts > 0) & (senders != receivers)
    if subnetwork.traced:
        rows = replay_order(transfers, np.flatnonzero(kept), nodes["node"])
        brought_in = amounts[is_source[senders]].sum() - amounts[is_source[receivers]].sum()
        return Replay(rows, amounts[rows], int(brought_in), stopped, ())
    counts = {"empty_transfers": (~kept).sum()}
    for code, left_out in (
        ("sent_by_services", has_role(*ALWAYS_TERMINAL)[senders]),
        ("sent_by_abandoned", has_role(Role.ABANDONED)[senders]),
        ("before_the_theft", times < (start - EPOCH) // timedelta.resolution if start else False),
    ):
        counts[code] = (kept & left_out).sum()
        kept &= np.logical_not(left_out)
    if outside_funds == "stop":
        stopped = _overspenders(senders[kept], receivers[kept], amounts[kept], is_source)
        counts["trail_ended"] = stopped.sum()
        kept &= ~stopped[senders]
    rows = replay_order(transfers, np.flatnonzero(kept), nodes["node"], is_source)
    may_bring_in = is_source | (outside_funds == "add")
    columns = (column[rows] for column in (times, senders, receivers, amounts))
    parts, brought_in = _stolen_parts(may_bring_in, *columns)
    counts["nothing_stolen"] = (parts == 0).sum()
    notices = tuple(Notice(code, count=int(count)) for code, count in counts.items() if count)
    return Replay(rows[parts > 0], parts[parts > 0], brought_in, stopped, notices)


def _stolen_parts(
    may_bring_in: Flags, times: Counts, senders: Counts, receivers: Counts, amounts: Amounts
) -> tuple[Amounts, int]:
    """Python's integers keep wei exact, and a small case does not wait for a compiler."""
    ends_batch = np.ones(len(times), np.bool_)
    ends_batch[:-1] = (times[:-1] != times[1:]) | (senders[:-1] != senders[1:])
    running = amounts.cumsum()
    rest_of_batch = running[ends_batch][ends_batch.cumsum() - ends_batch] - running + amounts
    columns = senders, receivers, amounts, rest_of_batch
    balances, exempt, brought_in = [0] * len(may_bring_in), may_bring_in.tolist(), 0
    parts = amounts.copy()
    for start in range(0, len(times), _ROWS_AT_ONCE):
        chunk = (column[start : start + _ROWS_AT_ONCE].tolist() for column in columns)
        carried = []
        for sender, receiver, amount, due in zip(*chunk, strict=True):
            held = balances[sender]
            if held < due:
                if exempt[sender]:
                    brought_in += due - held
                    held = due
                else:
                    amount = held * amount // due
            balances[sender] = held - amount
            balances[receiver] += amount
            carried.append(amount)
        parts[start : start + _ROWS_AT_ONCE] = carried
    return parts, brought_in


def _overspenders(senders: Counts, receivers: Counts, amounts: Amounts, exempt: Flags) -> Flags:
    """Nodes that send more than they received, once the flows of all such nodes are left out."""
    surplus, payees = [0] * len(exempt), defaultdict(list)
    for sender, receiver, amount in np.column_stack([senders, receivers, amounts]).tolist():
        surplus[sender] -= amount
        surplus[receiver] += amount
        payees[sender].append((receiver, amount))
    stopped, suspects = np.zeros(len(exempt) - 1, np.bool_), list(payees)
    while suspects:
        node = suspects.pop()
        if surplus[node] < 0 and not exempt[node] and not stopped[node]:
            stopped[node] = True
            for receiver, amount in payees[node]:
                surplus[receiver] -= amount
                suspects.append(receiver)
    return stopped
