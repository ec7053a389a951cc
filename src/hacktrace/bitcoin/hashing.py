"""Double SHA-256 of many messages at once, and the merkle roots that it gives."""

import ctypes
import importlib.util
from contextlib import suppress
from hashlib import sha256

import numpy as np
from llvmlite import binding
from numba import types
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Bytes, Hashes, Numbers
from hacktrace.runtime.compiled import kernel

# OpenSSL 3's one-call SHA256() looks the algorithm up each time, and is three times slower.
_start = types.ExternalFunction("SHA256_Init", types.intc(types.uintp))
_add = types.ExternalFunction("SHA256_Update", types.intc(types.uintp, types.uintp, types.uintp))
_finish = types.ExternalFunction("SHA256_Final", types.intc(types.uintp, types.uintp))
_STATE_WORDS = 16


def _link_openssl() -> bool:
    """Let kernels call hashlib's OpenSSL or, where Python hides its own, the system's."""
    module = importlib.util.find_spec("_hashlib")
    for path in (module.origin if module else None, "libcrypto.so.3"):
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(path)
            for function in (_start, _add, _finish):
                pointer = ctypes.cast(getattr(library, function.symbol), ctypes.c_void_p)
                binding.add_symbol(function.symbol, pointer.value)
            return True
    return False


HAS_OPENSSL = _link_openssl()


def sha256d(data: Bytes, starts: Numbers, ends: Numbers) -> Hashes:
    """The hash of each data[start:end]."""
    hashes = np.empty((len(starts), 32), np.uint8)
    if HAS_OPENSSL:
        _hash_each(data, starts, ends, np.empty(_STATE_WORDS, np.int64), hashes)
    else:
        view, spans = data.data, zip(starts.tolist(), ends.tolist(), strict=True)
        digests = [sha256(sha256(view[start:end]).digest()).digest() for start, end in spans]
        hashes.reshape(-1)[:] = np.frombuffer(b"".join(digests), np.uint8)
    return hashes


def merkle_roots(txids: Hashes, counts: NDArray[np.int64]) -> Hashes:
    """The root of each block, whose `count` (at least 1) txids lie end to end."""
    roots = np.empty((len(counts), 32), np.uint8)
    level, blocks = txids, np.arange(len(counts))
    while len(blocks):
        ends = np.cumsum(counts)
        done = counts == 1
        roots[blocks[done]] = level[ends[done] - 1]
        copies = np.ones(len(level), np.int64)
        copies[ends - 1] = np.where(done, 0, 1 + counts % 2)  # An odd last entry pairs with itself.
        pairs = np.repeat(np.ascontiguousarray(level).view("V32")[:, 0], copies).view(np.uint8)
        starts = np.arange(0, len(pairs), 64)
        level = sha256d(pairs, starts, starts + 64)
        blocks, counts = blocks[~done], (counts[~done] + 1) // 2
    return roots


@kernel
def _hash_each(data: Bytes, starts: Numbers, ends: Numbers, state: Numbers, hashes: Hashes) -> None:
    context = state.ctypes.data
    for at in range(len(starts)):
        digest = hashes.ctypes.data + 32 * at
        _start(context)
        _add(context, data.ctypes.data + starts[at], ends[at] - starts[at])
        _finish(digest, context)
        _start(context)
        _add(context, digest, 32)
        _finish(digest, context)
