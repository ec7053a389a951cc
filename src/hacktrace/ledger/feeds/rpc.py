"""The feed that reads blocks from a node's JSON-RPC."""

import binascii
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hacktrace.bitcoin.blocks import BadBlock, parse_blocks
from hacktrace.bitcoin.columns import Blocks, Scripts, SpentOutputs, hashes_to_hex
from hacktrace.bitcoin.networks import Network, network_named
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.protocol import ChainMoved, FeedPlan, FeedRequest, Piece
from hacktrace.ledger.feeds.rpc_client import RpcClient, RpcError

_BATCH_BYTES = 2 << 20
_BATCH_BLOCKS = 100
_PIECE_BLOCKS = 2000
_OUT_OF_RANGE = -8
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)
_NO_PREVOUTS = (
    "The node did not say what some inputs spend, so coins from before the window have no value "
    "there and traces through them are estimates. That takes Bitcoin Core 23 and its undo data."
)


class RpcFeed:
    """A node, logged in to with its cookie file or with a user and password in the URL."""

    def __init__(self, url: str, *, cookie: str | Path | None = None) -> None:
        self._node = RpcClient(url, Path(cookie) if cookie else None)

    def describe(self) -> str:
        return f"the node {self._node.name}"

    def plan(self, request: FeedRequest) -> FeedPlan:
        network, kept_from, tip, notices = self._ask_about_chain()
        request.require_network(network, self.describe())
        last = tip if request.to_height is None else min(tip, request.to_height)
        if request.held:
            first = request.held.first_difference(lambda h: _hashes(self._node, h, h)[0], last)
        else:
            first = kept_from if request.from_height is None else request.from_height
            if request.from_height is None and kept_from:
                notices.append(f"The node is pruned, so the index starts at height {kept_from}.")
        if first < kept_from:
            raise InputError(
                f"{self._node.name} has pruned blocks {first} to {kept_from - 1}. Take them from "
                f"another source, or start a new index with --from-height {kept_from}."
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

    def _ask_about_chain(self) -> tuple[Network, int, int, list[str]]:
        info = self._node.call("getblockchaininfo")
        try:
            tip, known = int(info["blocks"]), int(info.get("headers", 0))
            kept_from = int(info.get("pruneheight", 0))
            network = network_named(info["chain"])
        except _MALFORMED:
            raise SourceError(f"{self._node.name} does not say which chain it has.") from None
        behind = f"The node is still syncing: it has reached height {tip} of {known}."
        return network, kept_from, tip, [behind] if known > tip + 1 else []


class _Reader:
    """Sizes pieces and batches by the blocks just read: they range from 200 bytes to 4 MB."""

    def __init__(self, node: RpcClient, with_spent: bool, notices: list[str]) -> None:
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
        prevouts = _Prevouts()
        try:
            while len(raw) < len(hashes):
                count = min(max(1, _BATCH_BYTES // self._block_bytes), _BATCH_BLOCKS)
                batch = hashes[len(raw) : len(raw) + count]
                raw += self._raw_blocks(batch)
                if self._with_spent:
                    prevouts.add(self._node.batch("getblock", [(each, 3) for each in batch]))
            blocks = parse_blocks(raw, first)
        except BadBlock as error:
            raise self._damaged(first + error.position, error.cause) from None
        except _MALFORMED:
            raise self._damaged(first, "this or a later answer is not a block") from None
        self._check_links(blocks, hashes, parent)
        if not self._with_spent:
            return blocks
        if len(prevouts.btc) != len(blocks.spent_vouts):
            raise self._damaged(first, "its JSON has other inputs than its bytes")
        if None in prevouts.scripts and _NO_PREVOUTS not in self._notices:
            self._notices.append(_NO_PREVOUTS)
        return replace(blocks, spent=prevouts.columns())

    def _raw_blocks(self, hashes: list[str]) -> list[bytes]:
        answers = self._node.batch("getblock", [(each, 0) for each in hashes])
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


class _Prevouts:
    """What the inputs spend, from `getblock` at verbosity 3."""

    def __init__(self) -> None:
        self.btc: list[float] = []
        self.scripts: list[bytes | None] = []

    def add(self, blocks: list[Any]) -> None:
        spent = [
            vin.get("prevout") for block in blocks for tx in block["tx"][1:] for vin in tx["vin"]
        ]
        self.btc += [float(each["value"]) if each else -1e-8 for each in spent]
        self.scripts += [each and bytes.fromhex(each["scriptPubKey"]["hex"]) for each in spent]

    def columns(self) -> SpentOutputs:
        # Rounding a double gives the exact satoshis for every amount up to 21 million BTC.
        values = np.rint(np.array(self.btc) * 1e8).astype(np.int64)
        return SpentOutputs(values, Scripts.of(self.scripts))


def _hashes(node: RpcClient, first: int, last: int) -> list[str]:
    try:
        return node.batch("getblockhash", [(height,) for height in range(first, last + 1)])
    except RpcError as error:
        if error.code == _OUT_OF_RANGE:
            raise ChainMoved from None
        raise
