"""CoinJoin detection and change heuristics on real transactions.

Usage: python -m benchmarks.accuracy_bitcoin DATA, the folder of public test data.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from hacktrace import build_index, explain_file, open_index
from hacktrace.bitcoin.change import likely_change
from hacktrace.bitcoin.coinjoin import coinjoin_kinds


def tally(kinds):
    return ", ".join(f"{count} {kind or 'none'}" for kind, count in Counter(kinds).most_common())


def real_transactions(blocks):
    with tempfile.TemporaryDirectory() as folder:
        build_index(blocks, Path(folder))
        index = open_index(Path(folder))
        return index.transactions(np.arange(index.summary.transactions))


def guess_with_reuse_hidden(transaction):
    """Whether the weaker signs find change that address reuse gives away."""
    senders = {spent.script for spent in transaction.inputs}
    back = [vout for vout, output in enumerate(transaction.outputs) if output.script in senders]
    if None in senders or len(back) != 1 or len(transaction.outputs) != 2:
        return "unusable"
    disguised = [replace(spent, script=other_owner(spent.script)) for spent in transaction.inputs]
    change = likely_change(replace(transaction, inputs=tuple(disguised)), None)
    return "none" if change is None else "right" if change.vout == back[0] else "wrong"


def other_owner(script):
    """The same kind of script: byte 10 lies inside the hash of every standard one."""
    return script[:10] + bytes(byte ^ 1 for byte in script[10:11]) + script[11:]


def main(data):
    for path in sorted((data / "coinjoins").iterdir()):
        print(f"{path.name}: {tally(each.coinjoin for each in explain_file(path))}")
    transactions = real_transactions(data / "blocks" / "831328-831335")
    print(f"Blocks 831328 to 831335: {tally(coinjoin_kinds(transactions))}")
    print(f"Change, with address reuse hidden: {tally(map(guess_with_reuse_hidden, transactions))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
