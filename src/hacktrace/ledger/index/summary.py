"""What an index holds, in numbers."""

from dataclasses import dataclass

from hacktrace.bitcoin.columns import hashes_to_hex
from hacktrace.ledger.index.store import Store
from hacktrace.notices import Notice


@dataclass(frozen=True)
class IndexSummary:
    network: str
    first_height: int
    tip_height: int
    tip_hash: str
    blocks: int
    transactions: int
    inputs: int
    """Without those of coinbases."""
    outputs: int
    addresses: int
    """Distinct owners, with or without an address of the usual form, but not OP_RETURN data."""
    clusters: int
    """An address that never spent together with another is a cluster of its own."""
    coinjoins: int
    outside_inputs: int
    """Inputs that spend an output from before the first block."""
    unknown_inputs: int
    """Those of them for which no feed gave the value."""
    ownerless_inputs: int
    """Those whose address no feed gave either, and which do not reveal it."""
    unsigned_transactions: int
    """Those whose signed parts the index never saw, so that it knows no fingerprint or trade."""
    format: int

    @property
    def notices(self) -> list[Notice]:
        """What this index lacks, and a rebuild would add."""
        if self.format == 1:
            return [Notice("index_format_1")]
        return [Notice("index_lacks_signatures")] if self.unsigned_transactions else []


def summarise(store: Store) -> IndexSummary:
    manifest, lengths = store.manifest, store.manifest.lengths
    addresses = lengths["link"] - int(store["data_owners_before"][-1])
    return IndexSummary(
        network=manifest.network,
        first_height=manifest.first_height,
        tip_height=manifest.first_height + lengths["block_hash"] - 1,
        tip_hash=hashes_to_hex(store["block_hash"][-1:])[0],
        blocks=lengths["block_hash"],
        transactions=lengths["txid"],
        inputs=lengths["spent_output"],
        outputs=lengths["value"],
        addresses=addresses,
        clusters=addresses - int(store["absorbed_before"][-1]),
        coinjoins=int(store["coinjoins_before"][-1]),
        outside_inputs=lengths["outside_value"],
        unknown_inputs=int(store["unknown_before"][-1]),
        ownerless_inputs=int(store["ownerless_before"][-1]),
        unsigned_transactions=int(store["unsigned_before"][-1]),
        format=manifest.format,
    )
