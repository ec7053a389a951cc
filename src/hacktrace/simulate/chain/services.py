"""Exchanges: they hand out deposit addresses, collect what arrives, and pay withdrawals."""

from itertools import islice

from hacktrace.simulate.chain.crowd import Counter, Crowd
from hacktrace.simulate.chain.encoding import P2PKH, P2SH, P2WPKH, P2WSH
from hacktrace.simulate.chain.truth import Habit
from hacktrace.simulate.chain.world import BTC, HOUR, Activity, Coin, World

_HABITS: tuple[Habit, ...] = ("batch", "batch", "single", "batch", "direct")
_MOST_INPUTS = 200
_HOT_LIMIT = 500 * BTC


class Service:
    def __init__(self, world: World, number: int) -> None:
        random = world.random
        self.name = f"Simulated Exchange {number + 1}"
        self.habit = _HABITS[number % len(_HABITS)]
        script_type = random.choices((P2WPKH, P2SH, P2PKH, P2WSH), (4, 2, 1, 1))[0]
        self.counter = Counter(script_type, 1 / (number + 2), random.random() < 0.7)
        self.hot_wallet = world.address(script_type)
        self._world = world
        self._cold_wallet = world.address(script_type)
        self._batch = random.randint(5, 30)
        self._coins = world.fund([(random.randint(20, 200) * BTC, self.hot_wallet)])
        self._deposits: list[Coin] = []
        self._owed: list[int] = []
        """Customers take out about as much as they put in."""

    def deposit_address(self) -> bytes:
        return self._world.address(self.counter.script_type)

    def take(self, coin: Coin) -> None:
        """A deposit that stays with the service."""
        if self.habit == "single":
            self._world.start(self._forward(coin))
        else:
            self._deposits.append(coin)

    def take_from(self, crowd: Crowd, coin: Coin) -> None:
        """A customer's deposit. The service acts when it has had enough of these."""
        self.take(coin)
        self._owed.append(coin.value - coin.value // 100)
        if len(self._owed) >= self._batch:
            self._world.start(self.settle(crowd))

    def settle(self, crowd: Crowd) -> Activity:
        """Collect the deposits that are waiting, and pay as many withdrawals."""
        world, owed = self._world, self._owed
        deposits, self._deposits, self._owed = self._deposits, [], []
        yield world.now + world.random.uniform(0.2, 4) * HOUR
        world.random.shuffle(deposits)
        while len(deposits) > (_MOST_INPUTS if self.habit == "direct" and owed else 0):
            self._coins.append(world.forward(deposits[:_MOST_INPUTS], self.hot_wallet))
            del deposits[:_MOST_INPUTS]
        if self.habit != "direct":
            yield world.now + world.random.uniform(3, 5) * HOUR
        if owed:
            self._pay_out(crowd, deposits, owed)

    def _forward(self, coin: Coin) -> Activity:
        yield self._world.now + self._world.random.uniform(0.2, 3) * HOUR
        self._coins.append(self._world.forward([coin], self.hot_wallet))

    def _pay_out(self, crowd: Crowd, deposits: list[Coin], owed: list[int]) -> None:
        world = self._world
        while len(self._coins) > _MOST_INPUTS:
            gathered = world.forward(self._coins[:_MOST_INPUTS], self.hot_wallet)
            self._coins = [*self._coins[_MOST_INPUTS:], gathered]
        coins = deposits + self._coins
        held = sum(coin.value for coin in coins)
        wallets, scripts = zip(*islice(crowd.payees, len(owed)), strict=True)
        share = min(1.0, 0.8 * held / sum(owed))
        amounts = [int(amount * share) for amount in owed]
        payments = list(zip(amounts, scripts, strict=True))
        if (spare := held - sum(amounts)) > _HOT_LIMIT:
            payments.append((spare // 2, self._cold_wallet))
        to_fresh = self.habit == "direct" and world.random.random() < 0.5
        made = world.pay(coins, payments, self.deposit_address() if to_fresh else self.hot_wallet)
        crowd.receive(wallets, made[: len(wallets)])
        self._coins = made[-1:]
