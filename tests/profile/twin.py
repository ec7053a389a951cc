"""The method written slowly and obviously, with no code shared with the product."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import groupby

import networkx as nx
import polars as pl

from hacktrace import Unit, build_subnetwork

START = datetime(2021, 3, 1, tzinfo=UTC)
THRESHOLDS = [Fraction(step, 50) for step in range(1, 50)]


def subnetwork_of(rows, sources=("s",), services=(), **options):
    """Rows are (hours after START, sender, receiver, amount); a fee has no receiver."""
    table = [(START + timedelta(hours=hour), *rest) for hour, *rest in rows]
    schema = {"time": pl.Datetime("us", "UTC"), "sender": str, "receiver": str, "amount": pl.Int128}
    transfers = pl.DataFrame(table, schema, orient="row")
    return build_subnetwork(
        "theft", Unit("", 0), transfers, sources=sources, services=services, **options
    )


def in_order(rows, sources):
    done = []

    def lacks(sender, batch):
        held = 0
        for _, payer, payee, amount in done:
            held = max(0, held - amount * (payer == sender)) + amount * (payee == sender)
        return 0 if sender in sources else max(0, sum(row[3] for row in batch) - held)

    for hour in sorted({row[0] for row in rows}):
        now = sorted((r for r in rows if r[0] == hour), key=lambda r: (r[1], r[3], r[2] or ""))
        cycles = nx.condensation(nx.DiGraph((row[1], row[2] or "") for row in now))
        for cycle in nx.topological_sort(cycles):
            members = cycles.nodes[cycle]["members"]
            inside = {m: [r for r in now if r[1] == m and r[2] in members] for m in members}
            while inside:
                done += inside.pop(min(inside, key=lambda m: (lacks(m, inside[m]), m)))
            done += [row for row in now if row[1] in members and row[2] not in members]
    return done


def stolen_parts(rows, sources, services):
    rows = [r for r in rows if r[3] and r[1] != r[2] and r[1] not in services - sources]
    held, brought_in, parts = Counter(), 0, []
    for (hour, sender), batch in groupby(in_order(rows, sources), key=lambda row: row[:2]):
        batch = list(batch)
        due = sum(row[3] for row in batch)
        if sender in sources and due > held[sender]:
            brought_in += due - held[sender]
            held[sender] = due
        for _, _, receiver, amount in batch:
            part = min(amount, held[sender] * amount // due)
            due -= amount
            held[sender] -= part
            held[receiver] += part
            if part:
                parts.append((hour, sender, receiver, part))
    return parts, brought_in


def series(rows, sources, services, form="net"):
    """For each threshold: the number of terminals, and AIP and TTN on each day."""
    parts, stolen = stolen_parts(rows, sources, services)
    days = range(parts[0][0] // 24, parts[-1][0] // 24 + 1)
    results = []
    for threshold in THRESHOLDS:
        terminal = set()
        for node in {part[2] for part in parts} - sources - {None}:
            received = sum(part[3] for part in parts if part[2] == node)
            sent = sum(part[3] for part in parts if part[1] == node)
            if Fraction(sent, received) <= threshold:
                terminal.add(node)
        aip, ttn = [], []
        for day in days:
            so_far = [part for part in parts if part[0] // 24 <= day]
            gone = sum(part[3] for part in so_far if part[2] in terminal or part[2] is None)
            if form == "net":
                gone -= sum(part[3] for part in so_far if part[1] in terminal)
            aip.append(max(Fraction(0), 1 - Fraction(gone, stolen)))
            ttn.append(sum(part[0] // 24 == day and part[2] in terminal for part in parts))
        results.append((len(terminal), aip, ttn))
    return stolen, results
