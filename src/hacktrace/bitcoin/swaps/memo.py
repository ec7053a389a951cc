"""Putting a THORChain or Maya memo together from a transaction's outputs."""

from collections.abc import Sequence
from typing import NamedTuple

from hacktrace.bitcoin.scripts import ScriptKind, script_kind
from hacktrace.bitcoin.swaps.outputs import first_push
from hacktrace.bitcoin.transaction import Output

MAX_MEMO_BYTES = 250
_CONTINUES_FROM = 79
"""A `^` here or later says that the memo goes on in the key hashes of the next outputs."""
_KEY_HASH = {ScriptKind.P2WPKH: slice(2, 22), ScriptKind.P2PKH: slice(3, 23)}


class Memo(NamedTuple):
    text: str
    fields: list[str]
    """What comes before the first `|`, split at each colon."""
    data_outputs: list[int]
    """The outputs that look like payments but hold the end of the memo."""


def memo_in(outputs: Sequence[Output]) -> Memo | None:
    data, data_outputs = b"", []
    for vout, output in enumerate(outputs):
        if (pushed := first_push(output.script)) is not None:
            data += pushed
        elif data.rfind(b"^") >= _CONTINUES_FROM and (
            where := _KEY_HASH.get(script_kind(output.script))
        ):
            piece = output.script[where].rstrip(b"\0")
            data += piece
            data_outputs.append(vout)
            if len(piece) < 20 or len(data) >= MAX_MEMO_BYTES:
                break
    if data.rfind(b"^") >= _CONTINUES_FROM:
        data = data.replace(b"^", b"", 1)
    request, bar, note = data.partition(b"|")
    if not request or len(data) > MAX_MEMO_BYTES or not _is_text(request):
        return None
    text = (request + bar).decode() + (note.decode() if _is_text(note) else note.hex())
    return Memo(text, request.decode().split(":"), data_outputs)


def _is_text(data: bytes) -> bool:
    return data.isascii() and data.decode().isprintable()
