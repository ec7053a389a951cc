"""Currencies as files name them."""

import re

from hacktrace.money.assets import SIGNS, SPELLINGS
from hacktrace.tables.columns import remark, squeeze, words

KNOWN_UNIT = "|".join(sorted(SPELLINGS, key=lambda name: (-len(name), name)))
AMOUNT_WORD = "amount|amt|value|total|sum|quantity|qty|volume"
_IN_HEADER = re.compile(
    f"(?:.*(?:{AMOUNT_WORD}|balance|price)(?:in)?|sent)?({KNOWN_UNIT})(?:{AMOUNT_WORD}|sent)?"
)
_RELATIVE = re.compile(
    r"(?<![A-Za-z])([a-z]{1,2}(?:BTC|ETH|SOL|USD[TC])|(?i:[mµμu] ?btc|msats?)|(?!US)[A-Z]{1,2}\$)"
)
"""Such as mBTC, stETH and CA$, which only look like a unit that we know."""
_NO_UNIT = re.compile(
    rf"(?i).*\b({AMOUNT_WORD}|net|gross|raw|base|smallest|sent|paid|received|fee|fiat|native|local|"
    r"original|thousands|millions|billions|000s?)\b.*|in|out|tokens?|units?"
)


def unit_in_header(header: str) -> str:
    """`Value_in_USD`, `historicalUSD` and `Amount (€)` name their unit. Empty if it names none."""
    if found := _IN_HEADER.fullmatch(squeeze(header)):
        return SPELLINGS[found[1]]
    if relative := _RELATIVE.search(re.sub(r"\bin(?=[A-Z])", "", remark(header) or header)):
        return relative[1]
    said = remark(header)
    in_remark, anywhere = (
        {SPELLINGS[word] for word in words(text) if word in SPELLINGS} for text in (said, header)
    )
    if len(in_remark) == 1 and (" " in said or said.lower() in SPELLINGS):
        return in_remark.pop()
    if signs := [code for sign, code in SIGNS.items() if sign in header]:
        return signs[0]
    if said and not _NO_UNIT.fullmatch(said):
        return said
    if not anywhere and re.search("usd(?![tc])", header.lower()):  # it is part of no word
        return "USD"
    return anywhere.pop() if len(anywhere) == 1 else ""


def units_named(text: str) -> set[str]:
    """The known currencies in a header or a ticker, such as `Close (EUR)` or `BTCUSD`."""
    words = re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", text).lower())
    pairs = [re.fullmatch(f"({KNOWN_UNIT})({KNOWN_UNIT})", word) for word in words]
    words += [word for pair in pairs if pair for word in pair.groups()]
    signs = {code for sign, code in SIGNS.items() if sign in text}
    return {SPELLINGS[word] for word in words if word in SPELLINGS} or signs
