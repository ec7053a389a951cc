"""What was planted in a simulated chain, and the files beside its blocks that say so."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from hacktrace.bitcoin.coinjoin import CoinJoin
from hacktrace.bitcoin.networks import Network, network_named
from hacktrace.errors import StoreError

FORMAT = "hacktrace simulated chain"
FORMAT_VERSION = 1
TRUTH = "truth.json"
BLOCKS = "blocks"
LABELS = "labels.csv"
SEEDS = "seeds"

Habit = Literal["batch", "single", "direct"]
"""How a service collects deposits: many at once, one at a time, or by paying withdrawals."""
HardCase = Literal["direct_deposit", "swaps", "false_memos", "missed_seeds", "own_coins"]
_HARD_CASE_FIELDS = ("hard_case", "swaps", "false_memos", "missed_seeds", "gathered")


@dataclass(frozen=True)
class PlantedService:
    name: str
    habit: Habit
    hot_wallet: str
    labelled: bool


@dataclass(frozen=True)
class PlantedDeposit:
    txid: str
    vout: int
    address: str
    service: str
    value: int
    stolen: int


@dataclass(frozen=True)
class PlantedSwap:
    txid: str
    vout: int
    asset: str
    destination: str
    value: int
    stolen: int
    refund: str | None = None
    """The output that gave the coins back, if the vault did. They were then not cashed out here."""


@dataclass(frozen=True)
class PlantedTheft:
    """Stolen parts are pro rata.

    Those of the deposits and of the swaps without a refund, `mixed`, `unspent` and `fees` make
    `stolen`, which is the value of the seeds.
    """

    name: str
    group: str
    """Its cash-out style."""
    seeds: tuple[str, ...]
    stolen: int
    deposits: tuple[PlantedDeposit, ...]
    mixed: int
    unspent: int
    fees: int
    hard_case: HardCase | None = None
    swaps: tuple[PlantedSwap, ...] = ()
    false_memos: tuple[str, ...] = ()
    """Outputs that the thief paid to itself with a swap's memo."""
    missed_seeds: tuple[str, ...] = ()
    """Stolen outputs that are not among the seeds. No amount here counts them as stolen."""
    gathered: str | None = None
    """The thief's output in which the seeds joined the missed ones, or the thief's own coins."""


@dataclass(frozen=True)
class SimulatedChain:
    folder: Path
    network: Network
    seed: int
    blocks: int
    transactions: int
    inputs: int
    """Without those of coinbases."""
    outputs: int
    tip_hash: str
    services: tuple[PlantedService, ...]
    thefts: tuple[PlantedTheft, ...]
    coinjoins: dict[str, CoinJoin]
    vaults: tuple[str, ...] = ()
    """The addresses that take swaps. Only a chain with the hard cases has any."""

    @property
    def blocks_folder(self) -> Path:
        return self.folder / BLOCKS

    @property
    def labels_file(self) -> Path:
        """It is there if any service is labelled."""
        return self.folder / LABELS

    def seeds_file(self, theft: PlantedTheft) -> Path:
        return self.folder / SEEDS / f"{theft.name}.txt"

    def document(self) -> dict[str, Any]:
        fields: dict[str, Any] = asdict(self) | {"network": self.network.name}
        del fields["folder"]
        if not self.vaults:
            del fields["vaults"]
            for theft in fields["thefts"]:
                for name in _HARD_CASE_FIELDS:
                    del theft[name]
        return {"format": FORMAT, "version": FORMAT_VERSION, **fields}


def write_truth(chain: SimulatedChain) -> None:
    (chain.folder / TRUTH).write_text(json.dumps(chain.document(), indent=1) + "\n")
    if labelled := [service for service in chain.services if service.labelled]:
        rows = [f"{each.hot_wallet},{each.name},exchange,simulation,ownership" for each in labelled]
        _write_lines(chain.labels_file, ["address,label,category,source,confidence", *rows])
    for theft in chain.thefts:
        _write_lines(chain.seeds_file(theft), list(theft.seeds))


def is_simulated(folder: Path) -> bool:
    return (folder / TRUTH).is_file() and FORMAT.encode() in (folder / TRUTH).read_bytes()[:100]


def read_truth(folder: Path) -> SimulatedChain:
    try:
        fields = msgspec.json.decode((folder / TRUTH).read_bytes(), type=dict[str, Any])
        if (fields.get("format"), fields.get("version")) != (FORMAT, FORMAT_VERSION):
            raise ValueError("it has another format")
        fields |= {"folder": folder, "network": network_named(str(fields.get("network")))}
        return msgspec.convert(fields, SimulatedChain)
    except (OSError, ValueError) as error:
        raise StoreError(f"Cannot read {folder / TRUTH} ({error}). Simulate it again.") from error


def _write_lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
