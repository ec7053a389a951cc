"""Ordinary traffic: many wallets that pay each other and the services, a round at a time.

This is most of a chain, so it is drawn as arrays. What a wallet receives in one round it can spend
in the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import offsets
from hacktrace.simulate.chain.encoding import (
    NULL_DATA,
    P2TR,
    P2WPKH,
    SCRIPT_SHARES,
    SCRIPT_TYPES,
    Encoded,
    ScriptType,
    encode,
)
from hacktrace.simulate.chain.world import Coin

Integers = NDArray[np.int64]

_PURSE = 48
"""The coins that one wallet keeps track of. What it receives beyond them is never spent."""
_SMALLEST_SPEND, _DUST = 5_000, 546
_DEPOSIT_SHARE = 0.14
_NOBODY = -1
_ROW = 8 + 1 + 34
_OUTPUT_SIZES = np.array([9 + len(t.head) + t.size + len(t.tail) for t in SCRIPT_TYPES])


class Counter(NamedTuple):
    """Where a service takes deposits."""

    script_type: ScriptType
    popularity: float
    reuses_addresses: bool


@dataclass(frozen=True)
class Round:
    transactions: list[Encoded]
    first_input: list[int]
    first_output: list[int]
    """Running counts, with the total at the end."""
    deposits: list[tuple[int, int, Coin]]
    """The transaction's place in the round, the service's number, and the coin."""


@dataclass(frozen=True)
class _Outputs:
    transaction: Integers
    value: Integers
    wallet: Integers
    service: Integers
    script_type: Integers
    key: Integers
    """Equal keys give the same address."""


class Crowd:
    def __init__(self, rng: Generator, wallets: int, counters: Sequence[Counter]) -> None:
        self._rng, self.wallets = rng, wallets
        self._type = rng.choice(len(SCRIPT_TYPES), wallets, p=SCRIPT_SHARES)
        self._reuse = np.where(rng.random(wallets) < 0.55, 0.9, 0.0)
        self._own_key, self._deposit_key = rng.integers(2**62, size=(2, wallets))
        popularity = np.array([counter.popularity for counter in counters])
        self._service = rng.choice(len(counters), wallets, p=popularity / popularity.sum())
        self._service_type = np.array([SCRIPT_TYPES.index(c.script_type) for c in counters])
        self._service_reuses = np.array([counter.reuses_addresses for counter in counters])
        self._held = np.zeros(wallets, np.int64)
        self._values = np.zeros((wallets, _PURSE), np.int64)
        self._outpoints = np.zeros((wallets, _PURSE), "V36")
        self._arriving: list[tuple[int, Coin]] = []
        self.payees = self._payees()
        """Endless pairs of a wallet and one of its scripts, for other actors to pay."""
        self.segwit_wallets = np.flatnonzero(self._type == SCRIPT_TYPES.index(P2WPKH)).tolist()

    def receive(self, wallets: Sequence[int], coins: Sequence[Coin]) -> None:
        self._arriving += zip(wallets, coins, strict=True)

    def round(self, size: int) -> Round:
        """Up to `size` transactions, none of which depends on another."""
        self._keep_arrivals()
        senders, inputs, totals, spent = self._take_coins(size)
        outputs = self._draw_outputs(senders, inputs, totals)
        rows, sizes = _output_rows(outputs.script_type, outputs.key, outputs.value)
        first_input = offsets(inputs)
        first_output = np.searchsorted(outputs.transaction, np.arange(len(senders) + 1))
        encoded = rows[np.arange(_ROW) < sizes[:, None]].tobytes()
        transactions = [
            encode(SCRIPT_TYPES[kind], spent[first:last], count, encoded[start:end])
            for kind, (first, last), count, (start, end) in zip(
                self._type[senders].tolist(),
                pairwise(first_input.tolist()),
                np.diff(first_output).tolist(),
                pairwise(offsets(sizes)[first_output].tolist()),
                strict=True,
            )
        ]
        outpoints = _outpoints(transactions, outputs.transaction, first_output)
        kept = outputs.wallet != _NOBODY
        self._keep(outputs.wallet[kept], outputs.value[kept], outpoints[kept])
        paid = np.flatnonzero(outputs.service != _NOBODY)
        scripts = _scripts(rows[paid], sizes[paid])
        coins = map(
            Coin, outpoints[paid].tolist(), outputs.value[paid].tolist(), scripts, strict=False
        )
        places, services = outputs.transaction[paid].tolist(), outputs.service[paid].tolist()
        deposits = list(zip(places, services, coins, strict=True))
        return Round(transactions, first_input.tolist(), first_output.tolist(), deposits)

    def _draw_wallets(self, count: int) -> Integers:
        """Squaring makes a few wallets as busy as shops, and leaves many to save."""
        return (self.wallets * self._rng.random(count) ** 2).astype(np.int64)

    def _take_coins(self, size: int) -> tuple[Integers, Integers, Integers, list[bytes]]:
        """Who spends, how many coins, their worth, and their outpoints end to end."""
        rng = self._rng
        crowded = np.flatnonzero(self._held > _PURSE // 2)
        drawn = rng.permutation(np.unique(self._draw_wallets(3 * size)))
        drawn = drawn[(self._held[drawn] > 0) & (self._held[drawn] <= _PURSE // 2)]
        senders = rng.permutation(np.concatenate([crowded, drawn])[:size])
        held = self._held[senders]
        consolidates = (held > _PURSE // 2) | (rng.random(len(held)) < 0.2)
        left = np.where(consolidates, 0, np.maximum(0, held - rng.geometric(0.7, len(held))))
        taken = (np.arange(_PURSE) >= left[:, None]) & (np.arange(_PURSE) < held[:, None])
        totals = (self._values[senders] * taken).sum(1)
        able = totals >= _SMALLEST_SPEND
        senders = senders[able]
        self._held[senders] = left[able]
        rows, slots = np.nonzero(taken[able])
        spent = self._outpoints[senders[rows], slots].tolist()
        return senders, (held - left)[able], totals[able], spent

    def _draw_outputs(self, senders: Integers, inputs: Integers, totals: Integers) -> _Outputs:
        """Each transaction's payments, its change, and a marker that is never spent."""
        rng, size = self._rng, len(senders)
        batches = rng.integers(4, 30, size) * (rng.random(size) < 0.02)
        payments = np.minimum(rng.geometric(0.87, size) + batches, 1 + totals // 50_000)
        has_change, has_marker = rng.random(size) < 0.8, rng.random(size) < 0.46
        fees = (11 + 70 * inputs + 31 * (payments + 1)) * (2 + 30 * rng.random(size) ** 2)
        budget = totals - np.minimum(fees.astype(np.int64), totals // 10) - _DUST * has_marker
        paying = np.repeat(np.arange(size), payments)
        value = self._draw_payments(paying, budget, has_change)
        change = budget - np.bincount(paying, value, size).astype(np.int64)
        changing, marking = np.flatnonzero(has_change), np.flatnonzero(has_marker)
        parts = (
            self._payments(paying, senders[paying], value),
            self._to_wallets(changing, senders[changing], change[changing]),
            self._markers(marking),
        )
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(columns[0] + rng.random(len(columns[0])) / 2)
        return _Outputs(*(column[order] for column in columns))

    def _draw_payments(self, paying: Integers, budget: Integers, has_change: Any) -> Integers:
        rng = self._rng
        weights = rng.lognormal(0, 1, len(paying))
        kept = has_change * rng.lognormal(0.5, 1, len(budget))
        spare = budget - _DUST * (np.bincount(paying, minlength=len(budget)) + has_change)
        shares = weights / (np.bincount(paying, weights, len(budget)) + kept)[paying]
        value = _DUST + (spare[paying] * shares).astype(np.int64)
        is_round = has_change[paying] & (value > 100_000) & (rng.random(len(value)) < 0.4)
        return np.asarray(value - is_round * (value % 100_000))

    def _payments(self, paying: Integers, payers: Integers, value: Integers) -> list[Integers]:
        rng = self._rng
        payees = self._draw_wallets(len(paying))
        _, _, wallet, service, script_type, key = self._to_wallets(paying, payees, value)
        at = np.flatnonzero(rng.random(len(paying)) < _DEPOSIT_SHARE)
        wallet[at], service[at] = _NOBODY, self._service[payers[at]]
        script_type[at] = self._service_type[service[at]]
        fresh = rng.integers(2**62, size=len(at))
        key[at] = np.where(self._service_reuses[service[at]], self._deposit_key[payers[at]], fresh)
        return [paying, value, wallet, service, script_type, key]

    def _to_wallets(self, paying: Integers, wallets: Integers, value: Integers) -> list[Integers]:
        reused = self._rng.random(len(wallets)) < self._reuse[wallets]
        key = np.where(reused, self._own_key[wallets], self._rng.integers(2**62, size=len(wallets)))
        return [paying, value, wallets, np.full(len(wallets), _NOBODY), self._type[wallets], key]

    def _markers(self, marking: Integers) -> list[Integers]:
        """OP_RETURN data, or the dust that carries a token."""
        is_data, nobody = self._rng.random(len(marking)) < 0.5, np.full(len(marking), _NOBODY)
        script_type = np.where(is_data, SCRIPT_TYPES.index(NULL_DATA), SCRIPT_TYPES.index(P2TR))
        key = self._rng.integers(2**62, size=len(marking))
        return [marking, np.where(is_data, 0, _DUST), nobody, nobody, script_type, key]

    def _payees(self) -> Iterator[tuple[int, bytes]]:
        while True:
            wallets = self._rng.integers(self.wallets, size=1024)
            *_, script_type, key = self._to_wallets(wallets, wallets, wallets)
            scripts = _scripts(*_output_rows(script_type, key, np.zeros_like(key)))
            yield from zip(wallets.tolist(), scripts, strict=True)

    def _keep_arrivals(self) -> None:
        wallets = np.array([wallet for wallet, _ in self._arriving], np.int64)
        values = np.array([coin.value for _, coin in self._arriving], np.int64)
        outpoints = np.frombuffer(b"".join([coin.outpoint for _, coin in self._arriving]), "V36")
        self._arriving = []
        self._keep(wallets, values, outpoints)

    def _keep(self, wallets: Integers, values: Integers, outpoints: NDArray[np.void]) -> None:
        order = np.argsort(wallets, kind="stable")
        wallets = wallets[order]
        slots = self._held[wallets] + np.arange(len(wallets)) - np.searchsorted(wallets, wallets)
        fits = slots < _PURSE
        self._values[wallets[fits], slots[fits]] = values[order[fits]]
        self._outpoints[wallets[fits], slots[fits]] = outpoints[order[fits]]
        np.add.at(self._held, wallets[fits], 1)


def _outpoints(made: list[Encoded], of: Integers, first_output: Integers) -> NDArray[np.void]:
    outpoints = np.empty(len(of), [("txid", "V32"), ("vout", "<u4")])
    outpoints["txid"] = np.frombuffer(b"".join([txid for txid, _ in made]), "V32")[of]
    outpoints["vout"] = np.arange(len(of)) - first_output[of]
    return outpoints.view("V36")


def _output_rows(types: Integers, keys: Integers, values: Integers) -> tuple[Any, Integers]:
    """Each output as it is stored, padded to one width, and its true size."""
    mixed = (keys[:, None] * 4 + np.arange(4)).view(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    hashes = mixed.astype("<u8").view(np.uint8)
    rows, sizes = np.empty((len(keys), _ROW), np.uint8), _OUTPUT_SIZES[types]
    rows[:, :8], rows[:, 8] = values.astype("<i8")[:, None].view(np.uint8), sizes - 9
    for number, kind in enumerate(SCRIPT_TYPES):
        at, start = np.flatnonzero(types == number), 9 + len(kind.head)
        rows[at, 9:start] = list(kind.head)
        rows[at, start : start + kind.size] = hashes[at, : kind.size]
        rows[at, start + kind.size : _OUTPUT_SIZES[number]] = list(kind.tail)
    return rows, sizes


def _scripts(rows: Any, sizes: Integers) -> list[bytes]:
    padded = rows.view(f"V{_ROW}").ravel().tolist()
    return [row[9:size] for row, size in zip(padded, sizes.tolist(), strict=True)]
