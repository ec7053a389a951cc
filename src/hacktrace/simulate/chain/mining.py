"""Putting transactions into blocks, and blocks into files as Bitcoin Core frames them."""

import struct
from collections.abc import Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from random import Random

from hacktrace.bitcoin.headers import hash_of
from hacktrace.bitcoin.networks import MAINNET, REGTEST, Network
from hacktrace.simulate.chain.encoding import (
    P2WPKH,
    Encoded,
    compact_size,
    encode_coinbase,
    prefixed,
)

BLOCK_SECONDS = 600
MAX_BLOCK_BYTES = 1_400_000
MAX_FILE_BYTES = 128 * 2**20
GENESIS_HEADERS = {
    MAINNET: (1231006505, 0x1D00FFFF, 2083236893),
    REGTEST: (1296688602, 0x207FFFFF, 2),
}
"""Time, bits and nonce. The two share their coinbase."""

_EASIEST_BITS = 0x207FFFFF
_REWARD = 312_500_000
_POOLS = 8
_GENESIS_COINBASE = encode_coinbase(
    bytes.fromhex("04ffff001d0104")
    + prefixed(b"The Times 03/Jan/2009 Chancellor on brink of second bailout for banks"),
    [
        (
            50 * 10**8,
            bytes.fromhex(
                "4104678afdb0fe5548271967f1a67130b7105cd6a828e03909a67962e0ea1f61deb649f6bc3f4cef"
                "38c4f35504e51ec112de5c384df7ba0b8d578a4c702b6bf11d5fac"
            ),
        )
    ],
)


class Miner:
    """Takes transactions in order of time. A block that would be empty is not mined."""

    def __init__(self, folder: Path, network: Network, random: Random) -> None:
        self.blocks = self.transactions = self.inputs = self.outputs = 0
        self.tip = bytes(32)
        self._folder, self._magic, self._random = folder, network.magic, random
        self._pools = [P2WPKH.head + random.randbytes(P2WPKH.size) for _ in range(_POOLS)]
        self._waiting: list[Encoded] = []
        self._waiting_bytes = 0
        self._due = 0.0
        self._file: list[bytes] = []
        self._file_bytes = self._files = 0
        self._stamp, bits, nonce = GENESIS_HEADERS[network]
        txid, raw = _GENESIS_COINBASE
        header = struct.pack("<I32s32s3I", 1, self.tip, txid, self._stamp, bits, nonce)
        self._store(header, [raw], rewards=1)

    def add(self, time: float, transactions: Sequence[Encoded], inputs: int, outputs: int) -> None:
        """They go into one block. `inputs` and `outputs` are how many they have in all."""
        size = sum([len(raw) for _, raw in transactions])
        if time >= self._due or self._waiting_bytes + size > MAX_BLOCK_BYTES:
            self._mine_waiting(min(time, self._due))
            self._due = time + self._random.expovariate(1 / BLOCK_SECONDS)
        self._waiting += transactions
        self._waiting_bytes += size
        self.inputs += inputs
        self.outputs += outputs

    def mine(self, time: float, rewards: Sequence[tuple[int, bytes]]) -> bytes:
        """Mine what is waiting, and return the txid of the coinbase that pays these outputs."""
        coinbase = encode_coinbase(_height_push(self.blocks) + b"\x09simulated", rewards)
        txids, raws = zip(coinbase, *self._waiting, strict=True)
        self._waiting, self._waiting_bytes = [], 0
        self._stamp = max(int(time), self._stamp + 1)
        root = _merkle_root(txids)
        start = struct.pack("<I32s32s2I", 0x20000000, self.tip, root, self._stamp, _EASIEST_BITS)
        headers = (start + nonce.to_bytes(4, "little") for nonce in count())
        self._store(next(h for h in headers if hash_of(h)[31] < 0x7F), raws, len(rewards))
        return coinbase[0]

    def finish(self) -> None:
        self._mine_waiting(self._due)
        self._write_file()

    def _mine_waiting(self, time: float) -> None:
        if self._waiting:
            self.mine(time, [(_REWARD, self._random.choice(self._pools))])

    def _store(self, header: bytes, transactions: Sequence[bytes], rewards: int) -> None:
        block = b"".join([header, compact_size(len(transactions)), *transactions])
        if self._file_bytes + 8 + len(block) > MAX_FILE_BYTES:
            self._write_file()
        self._file += self._magic, len(block).to_bytes(4, "little"), block
        self._file_bytes += 8 + len(block)
        self.tip = hash_of(header)
        self.blocks += 1
        self.transactions += len(transactions)
        self.outputs += rewards

    def _write_file(self) -> None:
        self._folder.mkdir(exist_ok=True)
        with (self._folder / f"blk{self._files:05}.dat").open("wb") as file:
            file.writelines(self._file)
        self._file, self._file_bytes, self._files = [], 0, self._files + 1


def _height_push(height: int) -> bytes:
    """BIP 34: the height as a script pushes a number."""
    if height <= 16:
        return bytes([0x50 + height])
    return prefixed(height.to_bytes(height.bit_length() // 8 + 1, "little"))


def _merkle_root(level: Sequence[bytes]) -> bytes:
    while len(level) > 1:
        pairs = zip(level[::2], [*level[1::2], level[-1]], strict=False)
        level = [sha256(sha256(left + right).digest()).digest() for left, right in pairs]
    return level[0]
