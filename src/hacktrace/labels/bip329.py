"""BIP-329, the labels that wallets export: one JSON object a line, with no category."""

from collections import Counter
from pathlib import Path

import orjson
import polars as pl

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.bitcoin.scripts import hash160, p2pkh_script, witness_script
from hacktrace.errors import InputError
from hacktrace.labels.claims import Claims


def read_bip329(path: Path, text: str, origin: str) -> Claims:
    rows: list[tuple[str, str]] = []
    skipped: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = orjson.loads(line)
            kind, reference, label = record["type"], record["ref"], record.get("label") or ""
            if not all(isinstance(value, str) for value in (kind, reference, label)):
                raise TypeError
            subjects = _subjects(kind, reference.strip())
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path}, line {number}: this is not a BIP-329 record, which is a JSON object "
                "with a `type` and a `ref` that suits it."
            ) from None
        if not subjects:
            skipped[kind[:20]] += 1
        elif label.strip():
            rows += [(subject, label) for subject in subjects]
    counts = ", ".join(f"{kind} ({count:,})" for kind, count in skipped.most_common(5))
    notices = [f"{origin}: records that name no address or output were left out: {counts}."]
    frame = pl.DataFrame(rows, ["subject", "label"], orient="row")
    return Claims.of(frame, notices if skipped else (), origin=origin)


def _subjects(kind: str, reference: str) -> list[str]:
    if kind == "addr":
        return [reference]
    if kind in ("tx", "output"):
        return [reference.lower()]
    if kind == "pubkey":
        key_hash = hash160(bytes.fromhex(reference))
        scripts = p2pkh_script(key_hash), witness_script(0, key_hash)
        return [owner_name(script, MAINNET) for script in scripts]
    return []  # the `ref` of an input looks like an output's, but counts inputs
