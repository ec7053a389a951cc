"""Currencies as files name them."""

import re

from hacktrace.money.assets import SIGNS, SPELLINGS
from hacktrace.tables.columns import remark, squeeze, words

KNOWN_UNIT = "|".join(sorted(SPELLINGS, key=lambda name: (-len(name), name)))
AMOUNT_WORD = "amount|amt|value|total|sum|quantity|qty|volume"
_IN_HEADER = re.compile(
    f"(?:.*(?:{AMOUNT_WORD}|balance|price)(?:in)?|sent)?({KNOWN_UNIT})(?:{AMOUNT_WORD}|sent)?"
)
_GLUED = re.compile("(usd[tc]?|btc|gbp).*|.*(usd[tc]?|btc|gbp)")
"""Codes that are no part of any word, so `historicalusd` needs no space."""
_NO_UNIT = re.compile(
    rf"(?i).*\b({AMOUNT_WORD}|net|gross|raw|base|smallest|sent|paid|received|fee|fiat|native|local|"
    r"original|thousands|millions|billions|000s?)\b.*|in|out|tokens?|units?"
)


def unit_in_header(header: str) -> str:
    """`Value_in_USD`, `historicalUSD` and `Amount (€)` name their unit. Empty if it names none."""
    if found := _IN_HEADER.fullmatch(squeeze(header)):
        return SPELLINGS[found[1]]
    if signs := [code for sign, code in SIGNS.items() if sign in header]:
        return signs[0]
    for text in (remark(header), header):
        if len(named := {SPELLINGS[word] for word in words(text) if word in SPELLINGS}) == 1:
            return named.pop()
        if text == remark(header) and text and not _NO_UNIT.fullmatch(text):
            return text
    glued = None if named else _GLUED.fullmatch(squeeze(header))
    return SPELLINGS[glued[1] or glued[2]] if glued else ""


def units_named(text: str) -> set[str]:
    """The known currencies in a header or a ticker, such as `Close (EUR)` or `BTCUSD`."""
    words = re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", text).lower())
    pairs = [re.fullmatch(f"({KNOWN_UNIT})({KNOWN_UNIT})", word) for word in words]
    words += [word for pair in pairs if pair for word in pair.groups()]
    signs = {code for sign, code in SIGNS.items() if sign in text}
    return {SPELLINGS[word] for word in words if word in SPELLINGS} or signs
