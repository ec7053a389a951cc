"""CoinJoins of each kind. Their outputs go on into ordinary traffic."""

from bisect import bisect_right
from random import Random

from hacktrace.bitcoin.coinjoin import WASABI2_DENOMINATIONS, WHIRLPOOL_POOLS, CoinJoin
from hacktrace.simulate.chain.crowd import Crowd
from hacktrace.simulate.chain.encoding import P2WPKH
from hacktrace.simulate.chain.world import BTC, Coin, World

OPEN_KINDS = (CoinJoin.WASABI1, CoinJoin.WASABI2, CoinJoin.JOINMARKET)
"""They take a coin of any size from `SMALLEST_GUEST` up."""
SMALLEST_GUEST = BTC // 5
_FEE = 2_000
_DENOMINATIONS = WASABI2_DENOMINATIONS.tolist()

Shape = tuple[list[int], list[int]]
"""The values of the other parties' inputs, and of all outputs."""


class Mixers:
    def __init__(self, world: World, crowd: Crowd) -> None:
        self._world, self._crowd = world, crowd
        self.made: dict[str, CoinJoin] = {}

    def mix(self, kind: CoinJoin, guest: Coin | None = None) -> None:
        """One round. A guest's coin is P2WPKH, and cannot be told from the others afterwards."""
        world = self._world
        guests = [guest._replace(stolen=0)] if guest else []
        values, amounts = _SHAPES[kind](world.random, [coin.value for coin in guests])
        coins = world.fund([(value, world.address(P2WPKH)) for value in values]) + guests
        coins.sort(key=lambda coin: -coin.value)
        wallets = world.random.choices(self._crowd.segwit_wallets, k=len(amounts))
        made = world.spend(coins, [(a, world.address(P2WPKH)) for a in sorted(amounts)[::-1]])
        self._crowd.receive(wallets, made)
        self.made[made[0].txid] = kind


def _whirlpool(random: Random, guests: list[int]) -> Shape:
    pool, size = random.choice(WHIRLPOOL_POOLS), random.choice((5, 5, 5, 6, 8))
    entering = [pool + random.randint(1_000, 20_000) for _ in range(random.randint(1, 3))]
    return entering + [pool] * (size - len(entering)), [pool] * size


def _wasabi1(random: Random, guests: list[int]) -> Shape:
    amount = random.randint(9_500_000, 10_500_000)
    changes = [10_000 + int(random.lognormvariate(15, 1)) for _ in range(random.randint(20, 70))]
    values = [amount + change + _FEE for change in changes]
    changes += [value - amount - _FEE for value in guests]
    return values, [amount] * len(changes) + changes


def _wasabi2(random: Random, guests: list[int]) -> Shape:
    values = [100_000 + int(random.lognormvariate(15, 1.3)) for _ in range(random.randint(50, 90))]
    amounts = []
    for value in values + guests:
        rest = value - _FEE
        for _ in range(3):
            if at := bisect_right(_DENOMINATIONS, rest):
                amounts.append(_DENOMINATIONS[at - 1])
                rest -= amounts[-1]
        if rest > 100_000:
            amounts.append(rest)
    return values, amounts


def _joinmarket(random: Random, guests: list[int]) -> Shape:
    """A guest sweeps its coin, and so has no change."""
    amount = guests[0] - _FEE if guests else 100_000 + int(random.lognormvariate(16, 1.3))
    changes = [int(amount * random.uniform(0.05, 0.9)) for _ in range(random.randint(5, 10))]
    values = [amount + change + _FEE for change in changes]
    return values, [amount] * (len(values) + len(guests)) + changes


_SHAPES = {
    CoinJoin.WHIRLPOOL: _whirlpool,
    CoinJoin.WASABI1: _wasabi1,
    CoinJoin.WASABI2: _wasabi2,
    CoinJoin.JOINMARKET: _joinmarket,
}
