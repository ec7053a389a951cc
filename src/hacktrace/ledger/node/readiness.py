"""Whether a node can say who spent an output. One that cannot would make coins look unspent."""

from msgspec import Struct

from hacktrace.bitcoin.esplora_json import Count, Hash
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.rpc_client import UNKNOWN_METHOD, Fault, RpcClient

_INDEXES = "txindex", "txospenderindex"
_CURE = (
    "A ledger needs Bitcoin Core 31 or later, unpruned, with txindex=1 and txospenderindex=1 in "
    "its bitcoin.conf. Restart it with those and let it build them, or else make an index from "
    "this node with `hacktrace index`."
)


class ChainInfo(Struct):
    chain: str
    blocks: Count
    bestblockhash: Hash
    headers: Count = 0
    initialblockdownload: bool = False


class _IndexInfo(Struct):
    synced: bool
    best_block_height: int


def require_ready(node: RpcClient) -> ChainInfo:
    (chain,) = node.batch("getblockchaininfo", [()], ChainInfo)
    (indexes,) = node.try_batch("getindexinfo", [()], dict[str, _IndexInfo])
    if isinstance(indexes, Fault):
        if indexes.code != UNKNOWN_METHOD:
            raise node.refusal("getindexinfo", indexes)
        raise InputError(f"{node.name} is too old, or is not Bitcoin Core. {_CURE}")
    if missing := [name for name in _INDEXES if name not in indexes]:
        raise InputError(f"{node.name} has no {' and no '.join(missing)}. {_CURE}")
    if chain.headers > chain.blocks + 1:
        raise SourceError(
            f"{node.name} has only reached block {chain.blocks:,} of {chain.headers:,}, so spent "
            "coins would look unspent. Try again when it has caught up."
        )
    for name in _INDEXES:
        if not indexes[name].synced:
            raise SourceError(
                f"{node.name} is still building its {name}, and has reached block "
                f"{indexes[name].best_block_height:,} of {chain.blocks:,}. "
                "Try again when it has finished."
            )
    return chain
