"""Simulated thefts as transfers between wallets, with a known cash-out style."""

import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from hacktrace.errors import InputError
from hacktrace.money.columns import TIME, as_decimal
from hacktrace.money.unit import BITCOIN
from hacktrace.runtime import atomic
from hacktrace.simulate.styles import HOUR, Days, Style, between, style_named
from hacktrace.subnetwork.model import NODE_SCHEMA, TRANSFER_SCHEMA, Role, Subnetwork

Integers = NDArray[np.int64]

USUAL_TRANSFERS = (30, 15_000)
MAX_TRANSFERS = 20_000_000
_FEWEST_EXITS = 10
_SHUFFLE_LAYERS = 3
_EARLIEST = datetime(2015, 1, 1, tzinfo=UTC)


def simulate_theft(
    style: str,
    seed: int,
    *,
    transfers: int | None = None,
    name: str | None = None,
    flaws: bool = True,
) -> Subnetwork:
    """One theft in this style, with about this many transfers. The same seed gives the same one.

    The amount, the date, the size (30 to 15,000 transfers unless given), the number of holding
    wallets and whether exits reuse a few exchanges are drawn without regard to the style. So are
    the `flaws` of a real investigation: up to 5% stray transfers, up to 15% of the branches
    missing, and sometimes one payment that dwarfs the others.
    """
    habits = style_named(style)
    if seed < 0:
        raise InputError(f"A seed is a whole number from 0 up, not {seed}.")
    if transfers is not None and not USUAL_TRANSFERS[0] <= transfers <= MAX_TRANSFERS:
        raise InputError(
            f"A simulated theft has {USUAL_TRANSFERS[0]} to {MAX_TRANSFERS:,} transfers, "
            f"not {transfers:,}."
        )
    rng = np.random.default_rng([seed, zlib.crc32(style.encode())])
    usual_size = round(between(rng, *USUAL_TRANSFERS))
    flows = _Flows()
    _launder(flows, habits, rng, transfers or usual_size, flaws=flaws)
    started = _EARLIEST + timedelta(seconds=int(rng.integers(6 * 365 * 86_400)))
    return flows.subnetwork(name or f"{style}-{seed}", started, f"{rng.integers(1 << 32):08x}")


def plain_transfers(subnetwork: Subnetwork) -> pl.DataFrame:
    """Only `time`, `from`, `to` and `amount`, as an investigator's export would have them."""
    return subnetwork.named_transfers().select(
        "time",
        pl.col("sender").alias("from"),
        pl.col("receiver").alias("to"),
        as_decimal(pl.col("amount"), subnetwork.unit),
    )


def write_transfers(subnetwork: Subnetwork, path: Path) -> None:
    """Write the plain transfers as a CSV file."""
    text = plain_transfers(subnetwork).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ")
    atomic.write_file(path, text.encode())


class _Flows:
    """Wallets, numbered as they are made, and the transfers between them."""

    def __init__(self) -> None:
        self._roles: list[pl.Series] = []
        self._tables: list[pl.DataFrame] = []
        self._size = 0

    def wallets(self, count: int, role: Role = Role.WALLET) -> Integers:
        self._roles.append(pl.repeat(role.value, count, dtype=NODE_SCHEMA["role"], eager=True))
        self._size += count
        return np.arange(self._size - count, self._size)

    def send(
        self, day: ArrayLike, sender: ArrayLike, receiver: ArrayLike, amount: ArrayLike
    ) -> None:
        second = np.rint(np.asarray(day) * 86_400).astype(np.int64)
        columns = map(np.ravel, np.broadcast_arrays(second, sender, receiver, amount))
        names = ("second", "sender", "receiver", "amount")
        self._tables.append(pl.DataFrame(dict(zip(names, columns, strict=True))))

    def subnetwork(self, name: str, started: datetime, prefix: str) -> Subnetwork:
        number = pl.int_range(pl.len()).cast(pl.String).str.zfill(len(str(self._size)))
        nodes = pl.concat(self._roles).to_frame("role")
        nodes = nodes.select(node=f"sim{prefix}n" + number, role="role", label=None, reason=None)
        transfers = (
            pl.concat(self._tables)
            .filter(pl.col("amount") > 0)
            .sort("second", maintain_order=True)
            .select(
                (pl.lit(started, TIME) + pl.duration(seconds="second")).alias("time"),
                "sender",
                "receiver",
                "amount",
                txid=None,
            )
        )
        return Subnetwork(
            name, BITCOIN, nodes.cast(NODE_SCHEMA), transfers.cast(TRANSFER_SCHEMA), simulated=True
        )


def _launder(flows: _Flows, style: Style, rng: Generator, size: int, *, flaws: bool) -> None:
    stray_share, missing_share = flaws * rng.uniform(0, 0.05), flaws * rng.uniform(0, 0.15)
    per_exit = (1 + sum(style.hops) / 2) * (1 - missing_share / 2) + style.peels + style.shuffles
    count = max(_FEWEST_EXITS, round(size * (1 - stray_share) / per_exit))
    exit_day = style.exit_days(rng, count)
    amount = _payments(rng, count, giant_chance=0.25 * flaws)
    holders = int(rng.integers(1, min(8, count // 5) + 1))
    holder = rng.permutation(count) % holders
    held = np.bincount(holder, amount).astype(np.int64)
    ready = min(float(exit_day[0]) / 2, between(rng, HOUR / 2, 12 * HOUR))

    victim, thief = flows.wallets(1, Role.SOURCE), flows.wallets(1)
    strays = rng.binomial(size, stray_share)
    stray_amount = (np.median(amount) * rng.lognormal(-4, 1, strays)).astype(np.int64) + 1
    flows.send(0, victim, thief, held.sum() + stray_amount.sum())
    stray_day = rng.uniform(0, 1.3 * exit_day[-1], strays)
    flows.send(stray_day, thief, flows.wallets(strays), stray_amount)

    holding = flows.wallets(holders)
    if style.shuffles:
        _shuffle(flows, rng, thief, holding, held, ready, width=max(2, count // 6))
    else:
        flows.send(rng.uniform(ready / 4, ready, holders), thief, holding, held)

    hops = rng.integers(style.hops[0], style.hops[1] + 1, count)
    dwell = style.dwell_days * between(rng, 0.5, 2) * rng.lognormal(0, 0.8, count)
    dwell = np.minimum(dwell, (exit_day - ready) / (hops + 1))
    leaves = exit_day - hops * dwell
    at = holding[holder]
    if style.peels:
        at = _peel(flows, holding, holder, leaves, amount)

    # A missing branch is followed for some of its hops, or none, and never reaches its exit.
    missing = rng.random(count) < missing_share
    followed = np.where(missing, rng.integers(0, hops + 1), hops)
    for hop in range(style.hops[1]):
        moving = np.flatnonzero(followed > hop)
        onward = flows.wallets(len(moving))
        flows.send(leaves[moving] + hop * dwell[moving], at[moving], onward, amount[moving])
        at[moving] = onward
    out = np.flatnonzero(~missing)
    flows.send(exit_day[out], at[out], _exits(flows, rng, len(out)), amount[out])


def _payments(rng: Generator, count: int, giant_chance: float) -> Integers:
    weight = rng.lognormal(0, rng.uniform(0.4, 1.3), count)
    if rng.random() < giant_chance:
        weight[rng.integers(count)] = weight.sum() * rng.uniform(0.2, 0.8)
    satoshis = between(rng, 50, 50_000) * 1e8
    return np.asarray(weight / weight.sum() * satoshis + 1, dtype=np.int64)


def _exits(flows: _Flows, rng: Generator, count: int) -> Integers:
    """A fresh deposit address each time, or a few exchanges again and again."""
    if rng.random() < 0.5:
        return flows.wallets(count, Role.SERVICE)
    exchanges = min(count, int(rng.integers(2, 9)))
    return flows.wallets(exchanges, Role.SERVICE)[rng.permutation(count) % max(exchanges, 1)]


def _peel(
    flows: _Flows, holding: Integers, holder: Integers, leaves: Days, amount: Integers
) -> Integers:
    """Pass each holder's change down a chain. Returns the link that pays each exit."""
    payer = np.empty(len(holder), np.int64)
    for number, first in enumerate(holding):
        mine = np.flatnonzero(holder == number)
        mine = mine[np.argsort(leaves[mine], kind="stable")]
        chain = np.concatenate([[first], flows.wallets(len(mine) - 1)])
        change = amount[mine].sum() - np.cumsum(amount[mine])
        flows.send(leaves[mine[:-1]], chain[:-1], chain[1:], change[:-1])
        payer[mine] = chain
    return payer


def _shuffle(
    flows: _Flows,
    rng: Generator,
    thief: Integers,
    holding: Integers,
    held: Integers,
    ready: float,
    *,
    width: int,
) -> None:
    """Spread the coins over layers of wallets, each paying two of the next, then gather them."""
    step = ready / (_SHUFFLE_LAYERS + 1)
    layer = flows.wallets(width)
    balance = rng.multinomial(held.sum(), np.full(width, 1 / width))
    flows.send(step * rng.random(width), thief, layer, balance)
    for depth in range(1, _SHUFFLE_LAYERS):
        following, other = flows.wallets(width), rng.permutation(width)
        day, half = step * (depth + rng.random(width)), balance // 2
        flows.send(day, layer, following, balance - half)
        flows.send(day, layer[other], following, half[other])
        layer, balance = following, balance - half + half[other]
    paid, owed = np.cumsum(balance), np.cumsum(held)
    cuts = np.union1d(paid, owed)
    flows.send(
        step * (_SHUFFLE_LAYERS + rng.random(len(cuts))),
        layer[np.searchsorted(paid, cuts)],
        holding[np.searchsorted(owed, cuts)],
        np.diff(cuts, prepend=0),
    )
