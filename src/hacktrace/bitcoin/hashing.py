"""Hashes of many messages at once, and the merkle roots that they give."""

import ctypes
import hashlib
import importlib.util
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from llvmlite import binding
from numba import types
from numpy.typing import NDArray

from hacktrace.bitcoin import scripts
from hacktrace.bitcoin.columns import Bytes, Hashes, Numbers
from hacktrace.bitcoin.headers import hash_of
from hacktrace.runtime.compiled import kernel


def _steps(algorithm: str) -> list[types.ExternalFunction]:
    """OpenSSL 3's one-call SHA256() looks the algorithm up each time, and is three times slower."""
    return [
        types.ExternalFunction(f"{algorithm}_{step}", types.intc(*[types.uintp] * arguments))
        for step, arguments in (("Init", 1), ("Update", 3), ("Final", 2))
    ]


_start, _add, _finish = _SHA256 = _steps("SHA256")
_start_short, _add_short, _finish_short = _RIPEMD160 = _steps("RIPEMD160")
_STATE_WORDS = 16
_ONCE, _TWICE, _SHORTENED = range(3)


def _link_openssl() -> bool:
    """Let kernels call hashlib's OpenSSL or, where Python hides its own, the system's."""
    module = importlib.util.find_spec("_hashlib")
    for path in (module.origin if module else None, "libcrypto.so.3", "libcrypto-3.dll"):
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(path)
            for function in (*_SHA256, *_RIPEMD160):
                pointer = ctypes.cast(getattr(library, function.symbol), ctypes.c_void_p)
                binding.add_symbol(function.symbol, pointer.value)
            return True
    return False


HAS_OPENSSL = _link_openssl()


def sha256(data: Bytes, starts: Numbers, ends: Numbers) -> Hashes:
    """The hash of each data[start:end], as a row."""
    return _hashes(data, starts, ends, _ONCE, lambda message: hashlib.sha256(message).digest())


def sha256d(data: Bytes, starts: Numbers, ends: Numbers) -> Hashes:
    return _hashes(data, starts, ends, _TWICE, hash_of)


def hash160(data: Bytes, starts: Numbers, ends: Numbers) -> Hashes:
    return _hashes(data, starts, ends, _SHORTENED, scripts.hash160)


def _hashes(
    data: Bytes, starts: Numbers, ends: Numbers, how: int, slowly: Callable[[bytes], bytes]
) -> Hashes:
    hashes = np.empty((len(starts), 32), np.uint8)
    wanted = hashes[:, :20] if how == _SHORTENED else hashes
    if HAS_OPENSSL:
        _hash_each(data, starts, ends, how, np.empty(_STATE_WORDS, np.int64), hashes)
    else:
        view, spans = data.data, zip(starts.tolist(), ends.tolist(), strict=True)
        digests = b"".join([slowly(view[start:end].tobytes()) for start, end in spans])
        wanted[:] = np.frombuffer(digests, np.uint8).reshape(wanted.shape)
    return wanted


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
def _hash_each(
    data: Bytes, starts: Numbers, ends: Numbers, how: int, state: Numbers, hashes: Hashes
) -> None:
    context = state.ctypes.data
    for at in range(len(starts)):
        digest = hashes.ctypes.data + 32 * at
        _start(context)
        _add(context, data.ctypes.data + starts[at], ends[at] - starts[at])
        _finish(digest, context)
        if how == _TWICE:
            _start(context)
            _add(context, digest, 32)
            _finish(digest, context)
        elif how == _SHORTENED:
            _start_short(context)
            _add_short(context, digest, 32)
            _finish_short(digest, context)
