"""What the named actors share: a clock, chance, spending coins, and a supply of clean money."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate, count, pairwise
from random import Random
from typing import NamedTuple

from hacktrace.simulate.chain.encoding import P2WPKH, ScriptType, encode, encode_outputs, type_of
from hacktrace.simulate.chain.mining import Miner

BTC = 10**8
HOUR, DAY = 3_600, 86_400
_SAVERS, _SAVINGS = 64, 250_000 * BTC

Payment = tuple[int, bytes]
"""A value and a script."""
Activity = Iterator[float]
"""Acts, then yields the time at which it will go on."""


class Coin(NamedTuple):
    outpoint: bytes
    value: int
    script: bytes
    stolen: int = 0

    @property
    def txid(self) -> str:
        return self.outpoint[31::-1].hex()

    @property
    def vout(self) -> int:
        return int.from_bytes(self.outpoint[32:], "little")

    @property
    def name(self) -> str:
        return f"{self.txid}:{self.vout}"


class World:
    def __init__(self, miner: Miner, random: Random, now: float) -> None:
        self.miner, self.random, self.now = miner, random, now
        self._agenda: list[tuple[float, int, Activity]] = []
        self._tickets = count()
        savings = [(_SAVINGS, self.address(P2WPKH)) for _ in range(_SAVERS)]
        self._savings = _coins(miner.mine(now, savings), savings)

    def start(self, activity: Activity) -> None:
        if (time := next(activity, None)) is not None:
            heapq.heappush(self._agenda, (max(time, self.now), next(self._tickets), activity))

    def run_until(self, time: float) -> None:
        while self._agenda and self._agenda[0][0] <= time:
            self.now, _, activity = heapq.heappop(self._agenda)
            self.start(activity)
        self.now = time

    def address(self, kind: ScriptType) -> bytes:
        """A fresh script."""
        return kind.head + self.random.randbytes(kind.size) + kind.tail

    def spendable(self, coins: Sequence[Coin], outputs: int = 1) -> int:
        """What is left after a plausible fee."""
        total = sum(coin.value for coin in coins)
        fee = (11 + 70 * len(coins) + 31 * outputs) * (2 + 30 * self.random.random() ** 2)
        return total - min(int(fee), total // 10)

    def spend(self, coins: Sequence[Coin], payments: Sequence[Payment]) -> list[Coin]:
        """One transaction, now. The coins are of one script type, and the rest is the fee."""
        outpoints = [coin.outpoint for coin in coins]
        spent = encode(type_of(coins[0].script), outpoints, len(payments), encode_outputs(payments))
        self.miner.add(self.now, [spent], len(coins), len(payments))
        made = _coins(spent[0], payments)
        if not (stolen := sum(coin.stolen for coin in coins)):
            return made
        total = sum(coin.value for coin in coins)
        so_far = [paid * stolen // total for paid in accumulate((c.value for c in made), initial=0)]
        parts = (after - before for before, after in pairwise(so_far))
        return [coin._replace(stolen=part) for coin, part in zip(made, parts, strict=True)]

    def pay(self, coins: Sequence[Coin], payments: Sequence[Payment], change: bytes) -> list[Coin]:
        """`spend`, with change at a random place. It comes last in the result."""
        rest = self.spendable(coins, len(payments) + 1) - sum(value for value, _ in payments)
        at = self.random.randint(0, len(payments))
        made = self.spend(coins, [*payments[:at], (rest, change), *payments[at:]])
        return [*made[:at], *made[at + 1 :], made[at]]

    def forward(self, coins: Sequence[Coin], script: bytes) -> Coin:
        return self.spend(coins, [(self.spendable(coins), script)])[0]

    def fund(self, payments: Sequence[Payment]) -> list[Coin]:
        """Clean coins, from one of the savers whom the first block made rich."""
        saver = self.random.randrange(_SAVERS)
        *paid, self._savings[saver] = self.pay(
            [self._savings[saver]], payments, self.address(P2WPKH)
        )
        return paid


def _coins(txid: bytes, payments: Sequence[Payment]) -> list[Coin]:
    return [
        Coin(txid + vout.to_bytes(4, "little"), value, script)
        for vout, (value, script) in enumerate(payments)
    ]
