"""Made-up transactions, and the public samples."""

import gzip
import json
from functools import cache
from itertools import count

from hacktrace import Input, Output, Transaction
from hacktrace.bitcoin.esplora_json import parse_transaction
from hacktrace.bitcoin.scripts import p2pkh_script, witness_script

_numbers = count()


def segwit():
    return witness_script(0, next(_numbers).to_bytes(20))


def legacy():
    return p2pkh_script(next(_numbers).to_bytes(20))


def op_return(data):
    data = data.encode() if isinstance(data, str) else data
    if len(data) > 255:
        return Output(0, b"\x6a\x4d" + len(data).to_bytes(2, "little") + data)
    return Output(0, b"\x6a" + b"\x4c" * (len(data) > 75) + bytes([len(data)]) + data)


def transaction(inputs, outputs):
    """Each is a value, which gets a fresh P2WPKH script, or a value and its script."""

    def paired(entries):
        return [entry if isinstance(entry, tuple) else (entry, segwit()) for entry in entries]

    spent = tuple(Input(None, value, script) for value, script in paired(inputs))
    return Transaction("00" * 32, spent, tuple(Output(*each) for each in paired(outputs)), None)


@cache
def samples(data, name):
    with gzip.open(data / f"coinjoins/{name}.jsonl.gz") as lines:
        return [parse_transaction(json.loads(line)) for line in lines]
