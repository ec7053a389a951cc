"""CoinJoin detection and change heuristics on real transactions.

Usage: python -m benchmarks.accuracy_bitcoin DATA, the folder of public test data.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from hacktrace import build_index, explain_file, open_index
from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.change import likely_change
from hacktrace.bitcoin.coinjoin import coinjoin_kinds
from hacktrace.bitcoin.networks import MAINNET


def tally(kinds):
    return ", ".join(f"{count} {kind or 'none'}" for kind, count in Counter(kinds).most_common())


def real_transactions(blocks):
    with tempfile.TemporaryDirectory() as folder:
        build_index(blocks, Path(folder))
        index = open_index(Path(folder))
        return index.transactions(np.arange(index.summary.transactions))


def guesses_with_reuse_hidden(transactions):
    """Whether the weaker signs find change that address reuse gives away."""
    inputs, outputs, truth = [], [], {}
    for number, each in enumerate(transactions):
        senders = {spent.script for spent in each.inputs}
        back = [vout for vout, output in enumerate(each.outputs) if output.script in senders]
        if None not in senders and len(back) == 1 and len(each.outputs) == 2:
            truth[number] = back[0]
            inputs += [(number, 0, s.value, other_owner(s.script)) for s in each.inputs]
            outputs += [(number, vout, o.value, o.script) for vout, o in enumerate(each.outputs)]
    found = dict(likely_change(table(inputs), table(outputs))["transaction", "vout"].rows())
    return [None if n not in found else "right" if found[n] == truth[n] else "wrong" for n in truth]


def table(rows):
    named = [(*row[:3], owner_name(row[3], MAINNET)) for row in rows]
    found = pl.DataFrame(
        named, ["transaction", "vout", "value", "address"], orient="row", infer_schema_length=None
    )
    return found.with_columns(cluster="address")


def other_owner(script):
    """The same kind of script: byte 10 lies inside the hash of every standard one."""
    return script[:10] + bytes(byte ^ 1 for byte in script[10:11]) + script[11:]


def main(data):
    for path in sorted((data / "coinjoins").iterdir()):
        print(f"{path.name}: {tally(each.coinjoin for each in explain_file(path))}")
    transactions = real_transactions(data / "blocks" / "831328-831335")
    print(f"Blocks 831328 to 831335: {tally(coinjoin_kinds(transactions))}")
    print(f"Change, with address reuse hidden: {tally(guesses_with_reuse_hidden(transactions))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
