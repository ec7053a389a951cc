"""Blocks in files: a node's blocks folder, one of its files, or raw blocks, one a file."""

import re
import struct
import time
from collections.abc import Sequence
from pathlib import Path

from hacktrace.bitcoin.headers import (
    HEADER_BYTES,
    MAX_BLOCK_BYTES,
    OPENING_BYTES,
    hash_of,
    looks_like_block,
)
from hacktrace.bitcoin.networks import MAINNET, NETWORKS, SIGNET, Network
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.file_plan import Inventory, plan_files
from hacktrace.ledger.feeds.protocol import FeedPlan, FeedRequest
from hacktrace.ledger.feeds.records import FRAME_BYTES, PLAIN, DataFile, Flaw, Record, scan_file
from hacktrace.notices import Notice
from hacktrace.runtime.atomic import writing
from hacktrace.wording import listed

_NUMBERED = re.compile(r"blk(\d+)\.dat")
_SEARCHED_BYTES = 1 << 16
_RECORD = struct.Struct("<32s32sIQI")
_SETTLED_SECONDS = 2
"""A file changed more recently could change again without getting a new time stamp."""


class BlockFileFeed:
    """Files of framed blocks, as Bitcoin Core writes them. They are only ever read."""

    def __init__(self, name: Path, paths: Sequence[Path]) -> None:
        self._name, key = name, _xor_key(paths[0].parent)
        self._files = [DataFile(path.absolute(), key) for path in paths]

    def describe(self) -> str:
        return str(self._name)

    def plan(self, request: FeedRequest) -> FeedPlan:
        magic, network = self._network(request)
        request.require_network(network, self.describe())
        numbered = _NUMBERED.fullmatch(self._files[0].path.name)
        inventory = Inventory(self.describe(), is_pruned=bool(numbered and int(numbered[1])))
        for done, source in enumerate(self._files):
            request.progress("Listing block files", done, len(self._files))
            inventory.add(source, *_scan_once(source, magic, request.cache))
        return plan_files(inventory, network, request)

    def _network(self, request: FeedRequest) -> tuple[bytes, Network]:
        for source in self._files:
            with source.open() as file:
                start = source.read(file, 0, _SEARCHED_BYTES)
            if known := [each for each in NETWORKS if each.magic in start]:
                network = min(known, key=lambda each: start.find(each.magic))
                if looks_like_block(start[start.find(network.magic) + FRAME_BYTES :]):
                    return network.magic, network
            if looks_like_block(start[FRAME_BYTES:]):  # A custom signet has a magic of its own.
                first = hash_of(start[FRAME_BYTES:][:HEADER_BYTES])[::-1].hex()
                if request.network == SIGNET or first == SIGNET.genesis_hash:
                    return start[:4], SIGNET
                raise InputError(
                    f"{source.path} is not from a Bitcoin network: its magic is {start[:4].hex()}. "
                    "For a custom signet, give `network=signet`."
                )
        raise InputError(
            f"{self._name} holds no Bitcoin blocks. If it comes from Bitcoin Core 28 or later, "
            "that node's blocks/xor.dat must lie beside the block files."
        )


class RawBlockFeed:
    """One block a file, in binary or hexadecimal."""

    def __init__(self, name: Path, files: Sequence[DataFile], others: Sequence[Path] = ()) -> None:
        self._name, self._files, self._others = name, files, others

    def describe(self) -> str:
        return str(self._name)

    def plan(self, request: FeedRequest) -> FeedPlan:
        inventory = Inventory(self.describe())
        for done, source in enumerate(self._files):
            request.progress("Listing block files", done, len(self._files))
            with source.open() as file:
                record = Record.of(file.read(HEADER_BYTES), 0, file.seek(0, 2))
            inventory.add(source, [record], [])
        hashes = {each for record in inventory.records for each in (record.hash, record.parent)}
        network = next((n for n in NETWORKS if bytes.fromhex(n.genesis_hash)[::-1] in hashes), None)
        plan = plan_files(inventory, network or request.network or MAINNET, request)
        if not (network or request.network):
            plan.notices.append(Notice("mainnet_assumed"))
        if self._others:
            names = listed([path.name for path in self._others], 3)
            plan.notices.append(Notice("not_block_files", count=len(self._others), files=names))
        return plan


def raw_block_file(path: Path) -> DataFile | None:
    """None unless the file starts like a block."""
    if path.stat().st_size > 2 * MAX_BLOCK_BYTES:
        return None
    with path.open("rb") as file:
        start = file.read(2 * OPENING_BYTES)
    is_hex = re.fullmatch(rb"([0-9a-fA-F]{2})+", start) is not None
    opening = bytes.fromhex(start.decode()) if is_hex else start
    return DataFile(path.absolute(), is_hex=is_hex) if looks_like_block(opening) else None


def _xor_key(folder: Path) -> bytes:
    path = folder / "xor.dat"
    if path.exists() and path.stat().st_size != len(PLAIN):
        raise InputError(f"{path} is damaged: it must hold exactly {len(PLAIN)} bytes.")
    return path.read_bytes() if path.exists() else PLAIN


def _scan_once(
    source: DataFile, magic: bytes, cache: Path | None
) -> tuple[list[Record], list[Flaw]]:
    """A flawless file's list of blocks is kept for as long as the file stays the same."""
    if cache is None:
        return scan_file(source, magic)
    status, kept = source.path.stat(), cache / source.path.name
    identity = repr((source, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
    stored = kept.read_bytes() if kept.exists() else b""
    if stored[:32] == hash_of(identity + stored[32:]):
        return list(map(Record._make, _RECORD.iter_unpack(stored[32:]))), []
    records, flaws = scan_file(source, magic)
    if not flaws and time.time() - status.st_mtime > _SETTLED_SECONDS:
        packed = b"".join(_RECORD.pack(*record) for record in records)
        with writing(kept):
            kept.write_bytes(hash_of(identity + packed) + packed)
    return records, flaws
