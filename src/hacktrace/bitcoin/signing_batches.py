"""Reading the signed parts of many transactions at once. Importing this module loads numba."""

import numpy as np

from hacktrace.bitcoin import signing
from hacktrace.bitcoin.columns import Scripts, SigningFacts
from hacktrace.bitcoin.hashing import hash160, sha256
from hacktrace.bitcoin.scripts import p2pkh_script, p2sh_script, witness_script
from hacktrace.bitcoin.signing import Bodies, Findings, Signed
from hacktrace.runtime.compiled import kernel_from

_read_signed = kernel_from(signing.read_signed, signing)
_TEMPLATES = (
    ([signing.P2PKH], hash160, p2pkh_script(bytes(20)), 3),
    ([signing.P2SH, signing.P2SH_P2WPKH, signing.P2SH_P2WSH], hash160, p2sh_script(bytes(20)), 2),
    ([signing.P2WPKH], hash160, witness_script(0, bytes(20)), 2),
    ([signing.P2WSH], sha256, witness_script(0, bytes(32)), 2),
)
"""Kinds of input, the hash of what they show, and the script in which it stands at a place."""


def read_facts(signed: Signed, bodies: Bodies) -> SigningFacts:
    inputs = len(bodies.spent_vouts)
    starts, ends = np.empty((2, inputs), np.int64)
    fingerprints = np.empty(len(bodies.input_counts), np.uint16)
    found = Findings(fingerprints, np.empty(inputs, np.uint8), starts, ends)
    _read_signed(signed, bodies, found)
    return SigningFacts(fingerprints, found.signing, Scripts(signed.data, starts, ends - starts))


def with_revealed(spent: Scripts, facts: SigningFacts) -> Scripts:
    """The scripts that the inputs spend, and in place of an unknown one, what the input reveals."""
    kinds = np.where(spent.lengths < 0, facts.signing & signing.KIND, signing.OTHER)
    parts, order = [spent], np.arange(len(spent))
    for chosen, hashed, template, place in _TEMPLATES if kinds.any() else ():
        shown = facts.shown[rows := np.flatnonzero(np.isin(kinds, chosen))]
        digests = hashed(shown.data, shown.starts, shown.starts + shown.lengths)
        scripts = np.tile(np.frombuffer(template, np.uint8), (len(rows), 1))
        scripts[:, place : place + digests.shape[1]] = digests
        order[rows] = sum(map(len, parts)) + np.arange(len(rows))
        lengths = np.full(len(rows), len(template))
        parts.append(Scripts(scripts.reshape(-1), np.arange(len(rows)) * len(template), lengths))
    return Scripts.joined(parts)[order]
