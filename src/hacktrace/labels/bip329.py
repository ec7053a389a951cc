"""BIP-329, the labels that wallets export: one JSON object a line, with no category."""

from collections import Counter
from pathlib import Path

import msgspec
import polars as pl

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.bitcoin.scripts import hash160, p2pkh_script, witness_script
from hacktrace.errors import InputError
from hacktrace.labels.claims import Claims
from hacktrace.notices import Notice


class _Record(msgspec.Struct):
    type: str
    ref: str
    label: str | None = None


def read_bip329(path: Path, text: str, origin: str) -> Claims:
    rows: list[tuple[str, str]] = []
    skipped: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = msgspec.json.decode(line, type=_Record)
            subjects = _subjects(record.type, record.ref.strip())
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}: this is not a BIP-329 record: {error}."
            ) from None
        if not subjects:
            skipped[record.type[:20]] += 1
        elif record.label and record.label.strip():
            rows += [(subject, record.label) for subject in subjects]
    notices = [
        Notice("label_records_left_out", origin=origin, type=kind, count=count)
        for kind, count in skipped.most_common(5)
    ]
    return Claims.of(pl.DataFrame(rows, ["subject", "label"], orient="row"), notices, origin=origin)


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
