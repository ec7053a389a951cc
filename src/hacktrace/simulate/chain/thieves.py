"""A thief, from the theft to the last deposit. Its style sets the timing; its tricks are drawn."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.networks import Network
from hacktrace.simulate.chain.encoding import P2PKH, P2SH, P2TR, P2WPKH
from hacktrace.simulate.chain.mixers import OPEN_KINDS, SMALLEST_GUEST, Mixers
from hacktrace.simulate.chain.services import Service
from hacktrace.simulate.chain.truth import PlantedDeposit, PlantedTheft
from hacktrace.simulate.chain.world import BTC, DAY, HOUR, Activity, Coin, World
from hacktrace.simulate.styles import Style, between

USUAL_EXITS = (20, 120)
_SHUFFLE_LAYERS = 3


@dataclass(frozen=True)
class TheftPlan:
    name: str
    style: Style
    amount: int
    time: float
    exit_times: list[float]


def plan_theft(
    rng: np.random.Generator, name: str, style: Style, after: float, exits: int | None
) -> TheftPlan:
    count = exits or round(between(rng, *USUAL_EXITS))
    time = after + rng.uniform(0, 90) * DAY
    amount = int(max(between(rng, 20, 2_000), count / 20) * BTC)
    return TheftPlan(name, style, amount, time, (time + style.exit_days(rng, count) * DAY).tolist())


class Thief:
    def __init__(
        self, world: World, plan: TheftPlan, services: Sequence[Service], mixers: Mixers
    ) -> None:
        random = world.random
        self._world, self._random, self._plan, self._mixers = world, random, plan, mixers
        self._type = random.choices((P2WPKH, P2SH, P2PKH, P2TR), (5, 2, 2, 1))[0]
        self._services = random.sample(services, min(len(services), random.randint(2, 6)))
        self._keeps_accounts = random.random() < 0.4
        self._accounts: dict[str, bytes] = {}
        self._mixing = random.uniform(0.05, 0.2) if random.random() < 0.3 else 0.0
        self._diluting = random.uniform(0.05, 0.4) if random.random() < 0.6 else 0.0
        self._relay = self._fresh() if random.random() < 0.3 else None
        self._dwell = plan.style.dwell_days * DAY * 2 ** random.uniform(-1, 1)
        self._seeds: list[Coin] = []
        self._deposits: list[tuple[Service, Coin]] = []
        self._mixed = self._unspent = 0

    def steal(self) -> Activity:
        world, plan, random = self._world, self._plan, self._random
        coins = yield from self._take()
        step = min((plan.exit_times[0] - plan.time) / 2, random.uniform(1, 12) * HOUR) / 5
        yield world.now + step
        if plan.style.shuffles:
            coins = self._split(coins, max(2, min(500, len(plan.exit_times) // 6)))
            for _ in range(_SHUFFLE_LAYERS):
                yield world.now + step
                coins = self._shuffle(coins)
        elif len(coins) > 3:
            coins = [world.forward(coins, self._fresh())]
        yield world.now + step
        holders = random.randint(1, max(1, min(8, len(plan.exit_times) // 5)))
        for number, coin in enumerate(self._split(coins, holders)):
            world.start(self._hold(coin, plan.exit_times[number::holders]))

    def truth(self, network: Network) -> PlantedTheft:
        deposits = tuple(
            PlantedDeposit(
                c.txid, c.vout, owner_name(c.script, network), to.name, c.value, c.stolen
            )
            for to, c in self._deposits
        )
        plan, seeds = self._plan, tuple(coin.name for coin in self._seeds)
        stolen = sum(coin.stolen for coin in self._seeds)
        fees = stolen - sum(each.stolen for each in deposits) - self._mixed - self._unspent
        return PlantedTheft(
            plan.name, plan.style.name, seeds, stolen, deposits, self._mixed, self._unspent, fees
        )

    def _take(self) -> Generator[float, None, list[Coin]]:
        """The theft itself. It returns the coins to launder."""
        world, plan, random = self._world, self._plan, self._random
        yield plan.time - 2 * DAY
        victim = world.address(P2SH)
        parts = random.randint(1, 6)
        treasury = world.fund([(int(1.25 * plan.amount / parts), victim)] * parts)
        yield plan.time
        pieces = random.randint(20, 600) if random.random() < 0.2 else random.randint(1, 3)
        payments = [(value, self._fresh()) for value in self._divide(plan.amount, pieces)]
        *taken, _ = world.pay(treasury, payments, victim)
        self._seeds = [coin._replace(stolen=coin.value) for coin in taken]
        return self._seeds

    def _hold(self, coin: Coin, exit_times: list[float]) -> Activity:
        """Pay each exit from one coin. Its change goes back, or down a peel chain."""
        world, random, style = self._world, self._random, self._plan.style
        exits = sorted(self._route(time) for time in exit_times)
        weights = [random.lognormvariate(0, 0.8) for _ in exits]
        keeps = random.random() < 0.15
        remaining = sum(weights) * (1 + keeps * random.uniform(0.05, 0.3))
        for number, (leaves, hops, dwell) in enumerate(exits):
            yield leaves
            service = random.choice(self._services)
            script = self._waypoint() if hops else self._account(service)
            if number == len(exits) - 1 and not keeps:
                sent = world.forward([coin], script)
            else:
                value = int(coin.value * min(0.85, weights[number] / remaining))
                if random.random() < 0.5 and value > BTC // 10:
                    value -= value % (BTC // 100)
                change = self._fresh() if style.peels else coin.script
                sent, coin = world.pay([coin], [(value, script)], change)
                remaining -= weights[number]
            world.start(self._travel(sent, service, hops, dwell))
        self._unspent += coin.stolen * keeps

    def _route(self, exit_time: float) -> tuple[float, int, float]:
        """When an exit leaves its holder, through how many wallets, resting how long in each."""
        hops = self._random.randint(*self._plan.style.hops)
        dwell = self._dwell * self._random.lognormvariate(0, 0.8)
        dwell = min(dwell, (exit_time - self._world.now) / (hops + 1))
        return exit_time - hops * dwell, hops, dwell

    def _travel(self, coin: Coin, service: Service, hops: int, dwell: float) -> Activity:
        world, random = self._world, self._random
        for left in reversed(range(hops)):
            coins = [coin, *self._clean_coins(coin.value)]
            yield world.now + dwell
            random.shuffle(coins)
            if not left and coin.value > 2 * SMALLEST_GUEST and random.random() < self._mixing:
                coin = world.forward(coins, world.address(P2WPKH))
                self._mixed += coin.stolen
                self._mixers.mix(random.choice(OPEN_KINDS), coin)
                return
            coin = world.forward(coins, self._waypoint() if left else self._account(service))
        self._arrive(coin, service)

    def _arrive(self, coin: Coin, service: Service) -> None:
        self._deposits.append((service, coin))
        service.take(coin._replace(stolen=0))

    def _clean_coins(self, beside: int) -> list[Coin]:
        """Sometimes the thief's other money, each coin from a different stranger."""
        random = self._random
        if random.random() >= self._diluting:
            return []
        count = random.randint(4, 12) if random.random() < 0.2 else random.randint(1, 3)
        values = self._divide(int(beside * random.uniform(0.1, 2)) + count * 10_000, count)
        return [self._world.fund([(value, self._fresh())])[0] for value in values]

    def _shuffle(self, coins: list[Coin]) -> list[Coin]:
        """Merge the coins in random pairs, and split each pair again."""
        coins = self._random.sample(coins, len(coins))
        pairs = (coins[at : at + 2] for at in range(0, len(coins), 2))
        return [coin for pair in pairs for coin in self._split(pair, 2)]

    def _split(self, coins: list[Coin], count: int) -> list[Coin]:
        values = self._divide(self._world.spendable(coins, count), count)
        return self._world.spend(coins, [(value, self._fresh()) for value in values])

    def _divide(self, amount: int, count: int) -> list[int]:
        weights = [self._random.randint(300_000, 1_000_000) for _ in range(count)]
        total = sum(weights)
        return [amount * weight // total for weight in weights]

    def _account(self, service: Service) -> bytes:
        if not self._keeps_accounts or service.name not in self._accounts:
            self._accounts[service.name] = service.deposit_address()
        return self._accounts[service.name]

    def _waypoint(self) -> bytes:
        """Some thieves pass many exits through one busy address."""
        return self._relay if self._relay and self._random.random() < 0.4 else self._fresh()

    def _fresh(self) -> bytes:
        return self._world.address(self._type)
