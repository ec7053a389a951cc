"""Currencies as files name them."""

import re

from hacktrace.money.assets import SIGNS, SPELLINGS
from hacktrace.tables.columns import remark, squeeze

KNOWN_UNIT = "|".join(sorted(SPELLINGS, key=lambda name: (-len(name), name)))
AMOUNT_WORD = "amount|amt|value|total|sum|quantity|qty|volume"
_IN_HEADER = re.compile(
    f"(?:.*(?:{AMOUNT_WORD}|balance|price)(?:in)?|sent)?({KNOWN_UNIT})(?:{AMOUNT_WORD}|sent)?"
)


def unit_in_header(header: str) -> str:
    """`Value_in_USD`, `total_eth` and `Amount (€)` name their unit. Empty if it names none."""
    if found := _IN_HEADER.fullmatch(squeeze(header)):
        return SPELLINGS[found[1]]
    signs = [code for sign, code in SIGNS.items() if sign in header]
    return signs[0] if signs else remark(header)


def units_named(text: str) -> set[str]:
    """The known currencies in a header or a ticker, such as `Close (EUR)` or `BTCUSD`."""
    words = re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", text).lower())
    pairs = [re.fullmatch(f"({KNOWN_UNIT})({KNOWN_UNIT})", word) for word in words]
    words += [word for pair in pairs if pair for word in pair.groups()]
    signs = {code for sign, code in SIGNS.items() if sign in text}
    return {SPELLINGS[word] for word in words if word in SPELLINGS} or signs
