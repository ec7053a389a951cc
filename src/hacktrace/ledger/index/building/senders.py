"""Bringing each input the owner and value that it spends, and telling CoinJoins by them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin import coinjoin, signing
from hacktrace.bitcoin.columns import Numbers, offsets, ranges
from hacktrace.bitcoin.scripts import P2A_SCRIPT
from hacktrace.ledger.graph import NOBODY
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building.parents import Spends
from hacktrace.ledger.index.building.rounds import Job, Round, Stretch
from hacktrace.ledger.index.building.shuffle import Part, Shuffle, Spill, buckets_between

_SPENT = np.dtype([("output", "<i8"), ("value", "<i8"), ("input", "<u4"), ("owner", "<u4")])


class Senders(NamedTuple):
    """Those of one stretch, ready for clustering."""

    transactions: Numbers
    """The row at which each block starts, and then the end."""
    owners: Part
    """For each input its owner, or NOBODY if it joins nothing."""
    most_joins: int


def add_senders(round_: Round, spends: list[Spends]) -> list[Senders]:
    writer, stretches = round_.writer, round_.stretches
    spent = Shuffle(round_.run(partial(_fetch, round_.job(), s) for s in spends), len(stretches))
    anyone = int(tables.find_scripts(writer.view(), [P2A_SCRIPT])[0])
    found = round_.run(
        partial(_store, round_.job(), stretch, spent.parts(at), anyone)
        for at, stretch in enumerate(stretches)
    )
    round_.scratch.remove("spends", "opcodes")
    writer.count("coinjoins_before", np.concatenate([mixes for _, mixes in found]))
    return [senders for senders, _ in found]


def _fetch(job: Job, spends: Spends) -> Spill:
    inputs = job.scratch.read([spends.inputs], np.uint32)
    outputs, records = job.scratch.read([spends.outputs], np.int64), np.empty(len(inputs), _SPENT)
    records["input"], records["output"] = inputs, outputs
    records["value"], records["owner"] = job.store["value"][outputs], job.store["owner"][outputs]
    buckets = buckets_between(inputs, job.input_edges)
    return job.scratch.spill("spends", records, buckets, len(job.input_edges) - 1)


def _store(job: Job, stretch: Stretch, parts: list[Part], anyone: int) -> tuple[Senders, Numbers]:
    """Also returns how many CoinJoins each block has."""
    store, records = job.store, job.scratch.read(parts, _SPENT)
    first, end = stretch.inputs[[0, -1]]
    spent, values = np.full(end - first, -1), np.empty(end - first, np.int64)
    senders, places = (
        np.empty(end - first, np.uint32),
        records["input"] + (job.start.inputs - first),
    )
    spent[places], values[places], senders[places] = (
        records[f] for f in ("output", "value", "owner")
    )
    if stretch.outside:
        places, rows = np.flatnonzero(spent < 0), slice(stretch.outside.start, stretch.outside.stop)
        spent[places] = -1 - np.arange(rows.start, rows.stop)
        values[places], senders[places] = store["outside_value"][rows], store["outside_owner"][rows]
    store.write("spent_output", first, spent)

    first_input = (
        store["first_input"][stretch.transactions[0] : stretch.transactions[-1] + 1] - first
    )
    codes = _classify(job, stretch, first_input, values, senders)
    store.write("coinjoin", stretch.transactions[0], codes)
    mixes, counts = np.flatnonzero(codes), np.diff(first_input)
    senders[ranges(first_input[mixes], first_input[mixes + 1])] = NOBODY
    alone = store["signing"][first:end] & signing.ALONE > 0
    senders[alone | (senders == anyone)] = NOBODY
    senders[first_input[:-1][counts == 1]] = NOBODY
    kept = job.scratch.keep("senders", senders)
    by_block = np.diff(offsets(codes > 0)[stretch.transactions - stretch.transactions[0]])
    return Senders(stretch.transactions, kept, int(np.count_nonzero(counts > 1))), by_block


def _classify(
    job: Job, stretch: Stretch, first_input: Numbers, values: Numbers, senders: NDArray[np.uint32]
) -> NDArray[np.uint8]:
    first_output = job.store["first_output"][stretch.transactions[0] : stretch.transactions[-1] + 1]
    input_counts, output_counts = np.diff(first_input), np.diff(first_output)
    likely = np.flatnonzero(coinjoin.could_be_coinjoin(input_counts, output_counts))
    inputs = ranges(first_input[likely], first_input[likely + 1])
    outputs = ranges(first_output[likely], first_output[likely + 1])
    shapes = coinjoin.Shapes(
        input_counts=input_counts[likely],
        input_values=values[inputs],
        input_owners=np.where(senders[inputs] == NOBODY, np.int64(-1), senders[inputs]),
        output_counts=output_counts[likely],
        output_values=job.store["value"][outputs],
        output_owners=job.store["owner"][outputs],
        output_opcodes=job.scratch.read(stretch.opcodes, np.uint8)[outputs - first_output[0]],
    )
    codes = np.zeros(len(input_counts), np.uint8)
    codes[likely] = coinjoin.classify(shapes)
    return codes
