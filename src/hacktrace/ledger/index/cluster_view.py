"""A cluster in addresses and txids, with the evidence for it."""

from dataclasses import dataclass

from hacktrace.bitcoin.addresses import script_of
from hacktrace.errors import InputError
from hacktrace.ledger.index.reader import Index


@dataclass(frozen=True)
class CoSpend:
    """A transaction that spends from both addresses."""

    txid: str
    height: int
    one: str
    other: str


@dataclass(frozen=True)
class Cluster:
    anchor: str
    """The address that names the cluster, until it joins a larger one."""
    addresses: list[str]
    """Oldest first."""
    transactions: list[str]
    """Those that made it larger, in chain order."""


def cluster_of(index: Index, address: str) -> Cluster:
    owner = _owner(index, address)
    owners, transactions = index.clusters.contents(owner)
    anchor = index.owner_names(index.clusters.anchors([owner]))[0]
    cluster = Cluster(anchor, index.owner_names(owners), index.txids(transactions))
    index.require_unchanged()
    return cluster


def co_spends_between(index: Index, address: str, other: str) -> list[CoSpend] | None:
    """Why two addresses share a cluster, step by step; None if they do not."""
    steps = index.clusters.chain(_owner(index, address), _owner(index, other))
    if not steps:
        return None if steps is None else []
    transactions, ones, others = zip(*steps, strict=True)
    txids, heights = index.txids(transactions), index.heights(transactions).tolist()
    chain = list(
        map(
            CoSpend,
            txids,
            heights,
            index.owner_names(ones),
            index.owner_names(others),
            strict=True,
        )
    )
    index.require_unchanged()
    return chain


def _owner(index: Index, address: str) -> int:
    owner = int(index.find_owners([script_of(address, index.network)])[0])
    if owner < 0:
        raise InputError(f"{address.strip()} does not occur in {index.describe()}.")
    return owner
