"""Reading format 1, which has no signing facts, and checksums only for the ends of its files."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hacktrace.ledger.index.manifest import COLUMNS, MARKS, damaged
lazy from hacktrace.ledger.index.store import Files

_END_BYTES = 4096


def fill(files: Files, column: str) -> NDArray[Any]:
    """What stands for a column that the format lacks."""
    if column.endswith("_before"):
        return files["first_transaction" if column == "unsigned_before" else "unknown_before"]
    rows = files.rows["txid" if column == "fingerprint" else "spent_output"]
    return np.broadcast_to(np.zeros(1, COLUMNS[column]), rows)


def check_ends(files: Files) -> None:
    for name, rows in files.rows.items():
        if rows and name not in MARKS:
            content = files[name].reshape(-1).view(np.uint8)
            found = zlib.crc32(content[:_END_BYTES].tobytes() + content[-_END_BYTES:].tobytes())
            if found != files.manifest.checks.get(name):
                raise damaged(files.folder, f"its file {name} has changed")
    # Marks have no checksum, but the last output is unspent and the last anchor unlinked.
    if (files["spender"][-1:] < files.rows["txid"]).any():
        raise damaged(files.folder, "its file spender has changed")
    if (files["link"][files["join"][-1:, 1]] < files.rows["join"]).any():
        raise damaged(files.folder, "its file link has changed")
