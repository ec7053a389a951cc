"""A network like THORChain: its vaults take swaps from anyone, pay others out, and refund."""

from collections.abc import Callable
from typing import NamedTuple

from hacktrace.simulate.chain.crowd import Crowd
from hacktrace.simulate.chain.encoding import P2WPKH, prefixed
from hacktrace.simulate.chain.world import HOUR, Activity, Coin, Payment, World

_VAULTS = 3
_MOST_COINS = 10
"""A vault that holds this many consolidates them."""
_REFUND_SHARE = 0.1
_ASSETS = {"e": "ETH.ETH", "s": "BSC.BNB", "ETH.ETH": "ETH.ETH", "ETH.USDT": "ETH.USDT"}


class Order(NamedTuple):
    asset: str
    destination: str
    memo: str


def draw_order(world: World, destination: str | None = None) -> Order:
    random = world.random
    written = random.choice([*_ASSETS])
    destination = destination or draw_destination(world)
    options = random.choice(("", ":0/1/0", "::t:50"))
    return Order(_ASSETS[written], destination, f"=:{written}:{destination}{options}")


def draw_destination(world: World) -> str:
    return f"0x{world.random.randbytes(20).hex()}"


def pay_with_memo(
    world: World, coins: list[Coin], script: bytes, memo: str, value: int | None = None
) -> list[Coin]:
    """The payment, then any change to the first coin's address, in the order that wallets use."""
    total = world.spendable(coins, 4)
    payments: list[Payment] = [(value or total, script)]
    if value:
        payments.append((total - value, coins[0].script))
    return world.spend(coins, [*payments, (0, b"\x6a" + prefixed(memo.encode()))])[:-1]


class Vaults:
    def __init__(self, world: World, crowd: Crowd) -> None:
        self._world, self._crowd = world, crowd
        self.scripts = [world.address(P2WPKH) for _ in range(_VAULTS)]
        self._coins: dict[bytes, list[Coin]] = {script: [] for script in self.scripts}

    def choose(self) -> bytes:
        return self._world.random.choice(self.scripts)

    def take(self, coin: Coin, sender: bytes, on_refund: Callable[[Coin], None]) -> Activity:
        """Keep a coin and pay out someone else's swap from another chain, or else refund it."""
        world, random, held = self._world, self._world.random, self._coins[coin.script]
        yield world.now + random.uniform(0.2, 3) * HOUR
        held.append(coin._replace(stolen=0))
        if random.random() < _REFUND_SHARE:
            value = coin.value - min(15_000, coin.value // 4)
            refund = self._pay(held, sender, value, f"REFUND:{coin.txid.upper()}")
            on_refund(refund._replace(stolen=coin.stolen * value // coin.value))
        elif random.random() < 0.8:
            wallet, script = next(self._crowd.payees)
            value = int(sum(each.value for each in held[:2]) * random.uniform(0.1, 0.7))
            memo = f"OUT:{random.randbytes(32).hex().upper()}"
            self._crowd.receive([wallet], [self._pay(held, script, value, memo)])
        if len(held) >= _MOST_COINS:
            self._consolidate(held)

    def serve_strangers(self, count: int, seconds: float) -> Activity:
        random, start = self._world.random, self._world.now
        for time in sorted(start + random.uniform(0, seconds) for _ in range(count)):
            yield time
            self._serve_stranger()
        yield start + seconds + 4 * HOUR
        for held in self._coins.values():
            if len(held) > 1:
                self._consolidate(held)

    def _serve_stranger(self) -> None:
        world, random = self._world, self._world.random
        wallet = random.choice(self._crowd.segwit_wallets)

        def keep(coin: Coin) -> None:
            self._crowd.receive([wallet], [coin])

        value, sender = 200_000 + int(random.lognormvariate(16.5, 1.8)), world.address(P2WPKH)
        coins, memo = world.fund([(value, sender)]), draw_order(world).memo
        part = int(value * random.uniform(0.2, 0.8))
        paid, change = pay_with_memo(world, coins, self.choose(), memo, part)
        keep(change)
        world.start(self.take(paid, sender, keep))

    def _pay(self, held: list[Coin], script: bytes, value: int, memo: str) -> Coin:
        """From the oldest coins, so a refund need not spend the coin that it answers."""
        coins = [held.pop(0)]
        # The margin covers the largest fee that `World.spendable` draws for so few coins.
        while held and sum(coin.value for coin in coins) < value + 50_000:
            coins.append(held.pop(0))
        if sum(coin.value for coin in coins) < value + 50_000:
            coins += self._world.fund([(100_000, coins[0].script)])
        paid, change = pay_with_memo(self._world, coins, script, memo, value)
        held.append(change)
        return paid

    def _consolidate(self, held: list[Coin]) -> None:
        held[:] = pay_with_memo(self._world, held, held[0].script, "consolidate")
