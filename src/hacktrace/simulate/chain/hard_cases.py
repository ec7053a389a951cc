"""Thefts of the kinds that mislead a tracer on the real chain."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

from hacktrace.bitcoin.networks import Network
from hacktrace.simulate.chain.encoding import P2SH, P2WPKH
from hacktrace.simulate.chain.mixers import Mixers
from hacktrace.simulate.chain.services import Service
from hacktrace.simulate.chain.thieves import TheftPlan, Thief
from hacktrace.simulate.chain.truth import PlantedSwap, PlantedTheft
from hacktrace.simulate.chain.vaults import Vaults, draw_destination, draw_order, pay_with_memo
from hacktrace.simulate.chain.world import DAY, HOUR, Activity, Coin, World

_SMALLEST_SWAP = 200_000


def hard_thieves(
    world: World,
    plans: Sequence[TheftPlan],
    services: Sequence[Service],
    mixers: Mixers,
    vaults: Vaults,
) -> list[Thief]:
    """They take the five kinds in turn."""
    kinds = cycle((_DirectDeposit, _Swapper, _FalseMemo, _MissedSeeds, _OwnCoins))
    return [next(kinds)(world, plan, services, mixers, vaults) for plan in plans]


class _HardCase(Thief):
    def __init__(
        self,
        world: World,
        plan: TheftPlan,
        services: Sequence[Service],
        mixers: Mixers,
        vaults: Vaults,
    ) -> None:
        super().__init__(world, plan, services, mixers)
        self._vaults = vaults
        self._prepare()

    def _prepare(self) -> None:
        """Set up what this kind of thief keeps track of."""

    def _before_gathering(self) -> float:
        """A time that leaves room for the moves before the first exit."""
        plan = self._plan
        return plan.time + min((plan.exit_times[0] - plan.time) / 4, 10 * DAY)


class _DirectDeposit(_HardCase):
    """The ordinary scam: victims are given the scammer's deposit address at an exchange."""

    def steal(self) -> Activity:
        world, random = self._world, self._random
        times = sorted(self._plan.exit_times)[: random.randint(1, 5)]
        for time, value in zip(times, self._divide(self._plan.amount, len(times)), strict=True):
            yield time - 2 * DAY
            savings = world.fund([(value + value // 4, world.address(P2WPKH))])
            yield time
            service = random.choice(self._services)
            paid, _ = world.pay(savings, [(value, self._account(service))], world.address(P2WPKH))
            self._seeds.append(paid._replace(stolen=value))
            self._arrive(self._seeds[-1], service)

    def truth(self, network: Network) -> PlantedTheft:
        return replace(super().truth(network), hard_case="direct_deposit")


class _Detour(_HardCase):
    """Many of its exits reach one more address of its own, and go on from there with a memo."""

    def _prepare(self) -> None:
        self._share = self._random.uniform(0.4, 0.9)
        self._stopovers: set[bytes] = set()

    def _account(self, service: Service) -> bytes:
        if self._random.random() >= self._share:
            return super()._account(service)
        self._stopovers.add(script := self._fresh())
        return script

    def _arrive(self, coin: Coin, service: Service) -> None:
        if coin.script not in self._stopovers:
            super()._arrive(coin, service)
        elif coin.value < _SMALLEST_SWAP:
            self._world.start(self._deposit_later(coin, service))
        else:
            self._world.start(self._detour(coin, service))

    def _detour(self, coin: Coin, service: Service) -> Activity:
        raise NotImplementedError

    def _deposit_later(self, coin: Coin, service: Service) -> Activity:
        yield self._world.now + self._random.uniform(1, 72) * HOUR
        super()._arrive(self._world.forward([coin], super()._account(service)), service)


class _Swapper(_Detour):
    """Swaps to another chain. It deposits a refund at an exchange instead."""

    def _prepare(self) -> None:
        super()._prepare()
        self._destination = draw_destination(self._world) if self._random.random() < 0.5 else None
        self._swaps: dict[str, PlantedSwap] = {}

    def _detour(self, coin: Coin, service: Service) -> Activity:
        world, random = self._world, self._random
        part = int(coin.value * random.uniform(0.3, 0.7))
        for value in random.choice(([None], [part, None])):
            yield world.now + random.uniform(0.2, 3) * HOUR
            order = draw_order(world, self._destination)
            paid, *change = pay_with_memo(world, [coin], self._vaults.choose(), order.memo, value)
            self._swaps[paid.txid] = PlantedSwap(
                paid.txid, paid.vout, order.asset, order.destination, paid.value, paid.stolen
            )
            on_refund = partial(self._take_refund, paid.txid, service)
            world.start(self._vaults.take(paid, coin.script, on_refund))
            if change:
                (coin,) = change

    def _take_refund(self, txid: str, service: Service, refund: Coin) -> None:
        self._swaps[txid] = replace(self._swaps[txid], refund=refund.name)
        self._world.start(self._deposit_later(refund, service))

    def truth(self, network: Network) -> PlantedTheft:
        theft, swaps = super().truth(network), tuple(self._swaps.values())
        gone = sum(swap.stolen for swap in swaps if not swap.refund)
        return replace(theft, hard_case="swaps", swaps=swaps, fees=theft.fees - gone)


class _FalseMemo(_Detour):
    """Pays itself with a swap's memo, in the hope that the trace stops there."""

    def _prepare(self) -> None:
        super()._prepare()
        self._false_vault = self._world.address(P2WPKH) if self._random.random() < 0.5 else None
        self._false_memos: list[str] = []

    def _detour(self, coin: Coin, service: Service) -> Activity:
        world = self._world
        yield world.now + self._random.uniform(0.2, 3) * HOUR
        script = self._false_vault or world.address(P2WPKH)
        (paid,) = pay_with_memo(world, [coin], script, draw_order(world).memo)
        self._false_memos.append(paid.name)
        yield from self._deposit_later(paid, service)

    def truth(self, network: Network) -> PlantedTheft:
        memos = tuple(self._false_memos)
        return replace(super().truth(network), hard_case="false_memos", false_memos=memos)


class _MissedSeeds(_HardCase):
    """Robs many victims, of whom only some come forward, and gathers all the coins."""

    def _take(self) -> Generator[float, None, list[Coin]]:
        world, plan, random = self._world, self._plan, self._random
        yield plan.time - 2 * DAY
        values = self._divide(plan.amount, random.randint(20, 150))
        savings = [world.fund([(value, world.address(P2SH))]) for value in values]
        yield plan.time
        coins = [world.forward(each, self._fresh()) for each in savings]
        known = random.randint(1, len(coins) // 2)
        self._seeds = [coin._replace(stolen=coin.value) for coin in coins[:known]]
        self._missed = coins[known:]
        yield self._before_gathering()
        coins = random.sample([*self._seeds, *self._missed], len(coins))
        self._gathered = world.forward(coins, self._fresh())
        return [self._gathered]

    def truth(self, network: Network) -> PlantedTheft:
        return replace(
            super().truth(network),
            hard_case="missed_seeds",
            missed_seeds=tuple(coin.name for coin in self._missed),
            gathered=self._gathered.name,
        )


class _OwnCoins(_HardCase):
    """Gathers the loot with many coins of its own, which looks like an exchange's sweep."""

    def _take(self) -> Generator[float, None, list[Coin]]:
        world, plan, random = self._world, self._plan, self._random
        yield plan.time - 20 * DAY
        values = self._divide(int(plan.amount * random.uniform(0.2, 3)), random.randint(20, 80))
        own = [world.fund([(value, self._fresh())])[0] for value in values]
        loot = yield from super()._take()
        yield self._before_gathering()
        coins = random.sample([*loot, *own], len(loot) + len(own))
        self._gathered = world.forward(coins, self._fresh())
        return [self._gathered]

    def truth(self, network: Network) -> PlantedTheft:
        return replace(super().truth(network), hard_case="own_coins", gathered=self._gathered.name)
