"""The feed that reads blocks from a node's JSON-RPC."""

import binascii
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from hacktrace.bitcoin.blocks import BadBlock, parse_blocks
from hacktrace.bitcoin.columns import Blocks, Scripts, SpentOutputs, hashes_to_hex
from hacktrace.bitcoin.esplora_json import Count, Hash
from hacktrace.bitcoin.networks import NETWORKS
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.protocol import ChainMoved, FeedPlan, FeedRequest, Piece
from hacktrace.ledger.feeds.rpc_client import MalformedReply, RpcClient
from hacktrace.notices import Notice

_BATCH_BYTES = 2 << 20
_BATCH_BLOCKS = 100
_PIECE_BLOCKS = 2000


class _ChainInfo(Struct):
    chain: str
    blocks: Count
    headers: Count = 0
    pruneheight: Count = 0


class _Script(Struct, gc=False):
    hex: str


class _Prevout(Struct, gc=False):
    value: float
    script: _Script = field(name="scriptPubKey")


class _Vin(Struct, gc=False):
    prevout: _Prevout | None = None


class _Transaction(Struct, gc=False):
    vin: list[_Vin]


class _VerboseBlock(Struct):
    tx: list[_Transaction]


class RpcFeed:
    """A node, logged in to with its cookie file or with a user and password in the URL."""

    def __init__(self, url: str, *, cookie: str | Path | None = None) -> None:
        self._node = RpcClient(url, Path(cookie) if cookie else None)

    def describe(self) -> str:
        return f"the node {self._node.name}"

    def plan(self, request: FeedRequest) -> FeedPlan:
        (info,) = self._node.batch("getblockchaininfo", [()], _ChainInfo)
        network = next((each for each in NETWORKS if each.core_name == info.chain), None)
        if network is None:
            raise InputError(f"{self._node.name} serves a chain that is not Bitcoin.")
        kept_from, tip, known = info.pruneheight, info.blocks, info.headers
        notices = [Notice("node_syncing", height=tip, known=known)] if known > tip + 1 else []
        request.require_network(network, self.describe())
        last = tip if request.to_height is None else min(tip, request.to_height)
        if request.held:
            first = request.held.first_difference(lambda h: _hashes(self._node, h, h)[0], last)
        else:
            first = kept_from if request.from_height is None else request.from_height
            if request.from_height is None and kept_from:
                notices.append(Notice("node_pruned", height=kept_from))
        if first < kept_from:
            raise InputError(
                f"{self._node.name} has pruned blocks {first} to {kept_from - 1}. Take them from "
                f"another source, or start a new index with `from_height={kept_from}`."
            )
        if not request.held and first > last:
            raise InputError(
                f"{self._node.name} has blocks {kept_from} to {tip}, "
                "and none of the heights asked for."
            )
        reader = _Reader(self._node, request.needs_spent_outputs(first), notices)
        parent = request.held.hash_at(first - 1) if request.held else None
        pieces = reader.pieces(first, last, parent, request.piece_bytes)
        return FeedPlan(network, first, last, pieces, stays_here=True, notices=notices)


class _Reader:
    """Sizes pieces and batches by the blocks just read: they range from 200 bytes to 4 MB."""

    def __init__(self, node: RpcClient, with_spent: bool, notices: list[Notice]) -> None:
        self._node, self._with_spent, self._notices = node, with_spent, notices
        self._block_bytes = 1 << 20

    def pieces(self, first: int, last: int, parent: str | None, size: int) -> Iterator[Piece]:
        while first <= last:
            count = min(max(1, size // self._block_bytes), _PIECE_BLOCKS, last - first + 1)
            hashes = _hashes(self._node, first, first + count - 1)
            yield partial(self._read, first, hashes, parent)
            first, parent = first + count, hashes[-1]

    def _read(self, first: int, hashes: list[str], parent: str | None) -> Blocks:
        raw: list[bytes] = []
        prevouts: list[_Prevout | None] = []
        try:
            while len(raw) < len(hashes):
                count = min(max(1, _BATCH_BYTES // self._block_bytes), _BATCH_BLOCKS)
                batch = hashes[len(raw) : len(raw) + count]
                raw += self._raw_blocks(batch)
                if self._with_spent:
                    prevouts += self._prevouts(batch)
            blocks, spent = parse_blocks(raw, first), _spent_outputs(prevouts)
        except BadBlock as error:
            raise self._damaged(first + error.position, error.cause) from None
        except (MalformedReply, ValueError) as error:
            raise self._damaged(first, f"this or a later answer is no block. {error}") from None
        self._check_links(blocks, hashes, parent)
        if not self._with_spent:
            return blocks
        if len(prevouts) != len(blocks.spent_vouts):
            raise self._damaged(first, "its JSON has other inputs than its bytes")
        if not all(prevouts):
            self._notices.append(Notice("node_lacks_undo_data"))
        return replace(blocks, spent=spent)

    def _prevouts(self, hashes: list[str]) -> list[_Prevout | None]:
        blocks = self._node.batch("getblock", [(each, 3) for each in hashes], _VerboseBlock)
        return [vin.prevout for block in blocks for tx in block.tx[1:] for vin in tx.vin]

    def _raw_blocks(self, hashes: list[str]) -> list[bytes]:
        answers = self._node.batch("getblock", [(each, 0) for each in hashes], str)
        raw = [binascii.unhexlify(answer) for answer in answers]
        self._block_bytes = max(sum(map(len, raw)) // len(raw), self._block_bytes // 4, 1)
        return raw

    def _check_links(self, blocks: Blocks, hashes: list[str], parent: str | None) -> None:
        for at, (found, wanted) in enumerate(
            zip(hashes_to_hex(blocks.hashes), hashes, strict=True)
        ):
            if found != wanted:
                raise self._damaged(blocks.first_height + at, f"it is not the block {wanted}")
        assert blocks.parents is not None
        parents = hashes_to_hex(blocks.parents)
        if parents != [parent or parents[0], *hashes[:-1]]:
            raise ChainMoved

    def _damaged(self, height: int, cause: str) -> SourceError:
        return SourceError(f"{self._node.name}, block {height}: {cause.rstrip('.')}.")


def _spent_outputs(prevouts: list[_Prevout | None]) -> SpentOutputs:
    # Rounding a double gives the exact satoshis for every amount up to 21 million BTC.
    values = np.rint(np.array([each.value * 1e8 if each else -1 for each in prevouts]))
    scripts = [bytes.fromhex(each.script.hex) if each else None for each in prevouts]
    return SpentOutputs(values.astype(np.int64), Scripts.of(scripts))


def _hashes(node: RpcClient, first: int, last: int) -> list[str]:
    return node.batch("getblockhash", [(height,) for height in range(first, last + 1)], Hash)
