"""Running the simulation, and leaving its blocks and its truth in a folder."""

import math
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice, pairwise
from pathlib import Path
from random import Random

import numpy as np

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.coinjoin import CoinJoin
from hacktrace.bitcoin.networks import REGTEST, Network
from hacktrace.errors import InputError
from hacktrace.runtime import atomic
from hacktrace.runtime.progress import Progress, silent
from hacktrace.simulate.chain import truth
from hacktrace.simulate.chain.crowd import Crowd, Round
from hacktrace.simulate.chain.hard_cases import hard_thieves
from hacktrace.simulate.chain.mining import BLOCK_SECONDS, GENESIS_HEADERS, Miner
from hacktrace.simulate.chain.mixers import Mixers
from hacktrace.simulate.chain.services import Service
from hacktrace.simulate.chain.thieves import TheftPlan, Thief, plan_theft
from hacktrace.simulate.chain.truth import PlantedService, SimulatedChain
from hacktrace.simulate.chain.vaults import Vaults
from hacktrace.simulate.chain.world import DAY, World
from hacktrace.simulate.styles import PAPER_STYLES, style_named

MAX_TRANSACTIONS = 100_000_000
MAX_THEFTS = MAX_SERVICES = 1_000
MAX_EXITS = 100_000
_START = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
_QUIET_DAYS = 30
"""Before the first theft and after the last exit."""
_TRANSACTIONS_AN_EXIT = 20
_BUSY_BLOCK, _QUIET_BLOCK = 2_000, 25
_LARGEST_ROUND, _FEWEST_ROUNDS = 3_000, 40
_SWAP_SHARE, _FEWEST_SWAPS = 0.01, 40
_COINJOIN_SHARE = 0.001
_COINJOINS = (*CoinJoin, *[CoinJoin.WHIRLPOOL] * 9, *[CoinJoin.JOINMARKET] * 2)


@dataclass(frozen=True)
class _Economy:
    world: World
    crowd: Crowd
    services: list[Service]
    mixers: Mixers


def simulate_chain(
    out: str | Path,
    *,
    transactions: int = 20_000,
    thefts: Sequence[str] = (),
    seed: int = 0,
    services: int = 12,
    labelled: float = 0.5,
    exits: int | None = None,
    hard_cases: bool = False,
    network: Network = REGTEST,
    overwrite: bool = False,
    progress: Progress = silent,
) -> SimulatedChain:
    """Write a chain of about this many transactions, with one theft for each style named.

    Each theft cashes out `exits` times (20 to 120 unless given), and the chain grows to at least
    20 transactions an exit. The labels name this share of the services. The same arguments give
    the same bytes.

    With `hard_cases` the chain has swap vaults, and the thefts take five kinds in turn: payments
    straight into an exchange, swaps, false swap memos, missed seeds, and gathering the loot with
    the thief's own coins.
    """
    _require("transactions", transactions, 500, MAX_TRANSACTIONS)
    _require("thefts", len(thefts), 0, MAX_THEFTS)
    _require("seed", seed, 0, 2**63)
    _require("services", services, 1, MAX_SERVICES)
    _require("labelled", labelled, 0, 1)
    _require("exits", 1 if exits is None else exits, 1, MAX_EXITS // max(1, len(thefts)))
    if network not in GENESIS_HEADERS:
        raise InputError(f"A simulated chain is regtest or mainnet, not {network}.")
    out = Path(out)
    _check_destination(out, overwrite)
    rng, random = np.random.default_rng(seed), Random(seed)
    plans = _plan(rng, thefts, exits)
    size = max(transactions, _TRANSACTIONS_AN_EXIT * sum(len(plan.exit_times) for plan in plans))
    with atomic.writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic.staged(out if out.is_dir() else out.parent) as draft:
            miner = Miner(draft / truth.BLOCKS, network, random)
            economy = _populate(World(miner, random, _START), rng, size, services)
            thieves, vaults = _cast(economy, plans, size, hard_cases)
            for thief in thieves:
                economy.world.start(thief.steal())
            _run(economy, size, _duration(plans, size), progress)
            chain = SimulatedChain(
                draft,
                network,
                seed,
                miner.blocks,
                miner.transactions,
                miner.inputs,
                miner.outputs,
                miner.tip[::-1].hex(),
                _describe(economy, labelled, network),
                tuple(thief.truth(network) for thief in thieves),
                economy.mixers.made,
                tuple(owner_name(script, network) for script in vaults),
            )
            truth.write_truth(chain)
            _move(draft, out)
    return replace(chain, folder=out)


def demo_chain(out: Path, *, seed: int = 0, overwrite: bool = False) -> SimulatedChain:
    """Three thefts in each of the paper's two styles. One of five services has no label."""
    thefts = [style for style in PAPER_STYLES for _ in range(3)]
    return simulate_chain(
        out,
        transactions=6_000,
        thefts=thefts,
        seed=seed,
        services=5,
        labelled=0.8,
        exits=48,
        overwrite=overwrite,
    )


def _require(name: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(f"`{name}` must be from {least:,} to {most:,}, not {value:,}.")


def _check_destination(out: Path, overwrite: bool) -> None:
    """Only a simulated chain is ever replaced: `blocks` could be a real node's."""
    if out.exists() and not atomic.is_empty(out) and not truth.is_simulated(out):
        raise InputError(
            f"{out} already exists and is not a simulated chain. Choose another `out`."
        )
    atomic.refuse_existing(out, overwrite=overwrite)


def _move(draft: Path, out: Path) -> None:
    if not out.is_dir():
        draft.rename(out)
        return
    for name in (truth.BLOCKS, truth.SEEDS):
        shutil.rmtree(out / name, ignore_errors=True)
    (out / truth.LABELS).unlink(missing_ok=True)
    for path in sorted(draft.iterdir()):
        path.replace(out / path.name)


def _plan(rng: np.random.Generator, styles: Sequence[str], exits: int | None) -> list[TheftPlan]:
    plans, numbers = [], Counter[str]()
    for style in map(style_named, styles):
        numbers[style.name] += 1
        name = f"{style.name}-{numbers[style.name]}"
        plans.append(plan_theft(rng, name, style, _START + _QUIET_DAYS * DAY, exits))
    return plans


def _duration(plans: Sequence[TheftPlan], size: int) -> float:
    ends = [plan.exit_times[-1] + _QUIET_DAYS * DAY - _START for plan in plans]
    return max(DAY, size / _BUSY_BLOCK * BLOCK_SECONDS, *ends)


def _wallets_for(size: int) -> int:
    """Enough to fill a round, and few enough that most coins are spent again."""
    return min(200_000, 100 + max(size // 60, 3 * size // _rounds_for(size)))


def _rounds_for(size: int) -> int:
    return max(_FEWEST_ROUNDS, math.ceil(size / _LARGEST_ROUND))


def _populate(world: World, rng: np.random.Generator, size: int, services: int) -> _Economy:
    exchanges = [Service(world, number) for number in range(services)]
    crowd = Crowd(rng, _wallets_for(size), [each.counter for each in exchanges])
    values = (20_000 + rng.lognormal(16.5, 1.5, crowd.wallets)).astype(np.int64).tolist()
    for start in range(0, len(values), 500):
        amounts = values[start : start + 500]
        wallets, scripts = zip(*islice(crowd.payees, len(amounts)), strict=True)
        crowd.receive(wallets, world.fund(list(zip(amounts, scripts, strict=True))))
    return _Economy(world, crowd, exchanges, Mixers(world, crowd))


def _cast(
    economy: _Economy, plans: Sequence[TheftPlan], size: int, hard_cases: bool
) -> tuple[list[Thief], list[bytes]]:
    """The thieves, and the scripts of the swap vaults."""
    world, services, mixers = economy.world, economy.services, economy.mixers
    if not hard_cases:
        return [Thief(world, plan, services, mixers) for plan in plans], []
    vaults = Vaults(world, economy.crowd)
    strangers = max(_FEWEST_SWAPS, round(size * _SWAP_SHARE))
    world.start(vaults.serve_strangers(strangers, _duration(plans, size)))
    return hard_thieves(world, plans, services, mixers, vaults), vaults.scripts


def _run(economy: _Economy, size: int, duration: float, progress: Progress) -> None:
    world, miner = economy.world, economy.world.miner
    rounds = _rounds_for(size)
    ordinary = mixes = 0
    for number in range(rounds):
        progress("Simulating transactions", miner.transactions, size)
        # Everyone else's transactions come on top, in about the ratio that they have so far.
        share = min(1.0, max(0.4, (ordinary + 1) / (miner.transactions + 1))) if number else 0.8
        wanted = share * (size - miner.transactions) / (rounds - number)
        drawn = economy.crowd.round(max(5, round(wanted)))
        _play(economy, drawn, duration / rounds)
        ordinary += len(drawn.transactions)
        for _ in range(math.ceil(ordinary * _COINJOIN_SHARE) - mixes):
            economy.mixers.mix(_COINJOINS[mixes % len(_COINJOINS)])
            mixes += 1
    for service in economy.services:
        world.start(service.settle(economy.crowd))
    world.run_until(world.now + DAY)
    miner.finish()


def _play(economy: _Economy, drawn: Round, seconds: float) -> None:
    """Spread a round's transactions over its time, while the named actors go on."""
    world, size = economy.world, len(drawn.transactions)
    steps = max(1, min(size // _QUIET_BLOCK, round(8 * seconds / BLOCK_SECONDS)))
    deposits = drawn.deposits[::-1]
    for first, last in pairwise(size * step // steps for step in range(steps + 1)):
        world.run_until(world.now + seconds / steps)
        inputs = drawn.first_input[last] - drawn.first_input[first]
        outputs = drawn.first_output[last] - drawn.first_output[first]
        world.miner.add(world.now, drawn.transactions[first:last], inputs, outputs)
        while deposits and deposits[-1][0] < last:
            _, service, coin = deposits.pop()
            economy.services[service].take_from(economy.crowd, coin)


def _describe(economy: _Economy, labelled: float, network: Network) -> tuple[PlantedService, ...]:
    services = economy.services
    known = economy.world.random.sample(services, round(labelled * len(services)))
    return tuple(
        PlantedService(each.name, each.habit, owner_name(each.hot_wallet, network), each in known)
        for each in services
    )
