"""Currencies as files name them."""

import re

from hacktrace.formats.columns import remark, squeeze
from hacktrace.subnetwork.unit import Unit

_FIAT = (
    "USD EUR GBP CHF JPY CNY CAD AUD NZD HKD SGD KRW INR RUB BRL MXN ZAR SEK NOK DKK PLN CZK ILS "
    "SAR AED TRY UAH"
)
_COINS = "BTC ETH BCH LTC XMR ZEC XRP SOL TRX BNB POL MATIC AVAX DOGE USDT USDC DAI WETH WBTC"
FIAT, COINS = frozenset(_FIAT.split()), frozenset(_COINS.split())
DOLLARS = ("USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN")
"""The sign $ is read as USD, unless something else names one of these."""
SUBUNITS = {"sat": Unit("BTC", 8), "wei": Unit("ETH", 18), "gwei": Unit("ETH", 9)}
"""Small units, each with its coin and how many decimals of that coin it is."""
SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₿": "BTC", "Ξ": "ETH", "₹": "INR"}

_NAMES = {
    **{code.lower(): code for code in FIAT | COINS},
    **{name: name for name in SUBUNITS},
    **dict.fromkeys(("sats", "satoshi", "satoshis"), "sat"),
    **dict.fromkeys(("bitcoin", "xbt"), "BTC"),
    **dict.fromkeys(("usdollar", "dollars"), "USD"),
    "ether": "ETH",
    "euro": "EUR",
    "ukpound": "GBP",
    "swissfranc": "CHF",
    "yen": "JPY",
    "yuan": "CNY",
}
KNOWN_UNIT = "|".join(sorted(_NAMES, key=lambda name: (-len(name), name)))
AMOUNT_WORD = "amount|amt|value|total|sum|quantity|qty|volume"
_IN_HEADER = re.compile(
    f"(?:.*(?:{AMOUNT_WORD}|balance|price)(?:in)?|sent)?({KNOWN_UNIT})(?:{AMOUNT_WORD}|sent)?"
)


def unit_name(name: str) -> str:
    """One spelling for each currency that we know: `€`, `euro` and `eur` are all `EUR`."""
    name = name.strip()
    return SIGNS.get(name) or _NAMES.get(name.lower().replace(" ", ""), name)


def unit_in_header(header: str) -> str:
    """`Value_in_USD`, `total_eth` and `Amount (€)` name their unit. Empty if it names none."""
    if found := _IN_HEADER.fullmatch(squeeze(header)):
        return _NAMES[found[1]]
    signs = [code for sign, code in SIGNS.items() if sign in header]
    return signs[0] if signs else remark(header)


def units_named(text: str) -> set[str]:
    """The known currencies in a header or a ticker, such as `Close (EUR)` or `BTCUSD`."""
    words = re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", text).lower())
    pairs = [re.fullmatch(f"({KNOWN_UNIT})({KNOWN_UNIT})", word) for word in words]
    words += [word for pair in pairs if pair for word in pair.groups()]
    signs = {code for sign, code in SIGNS.items() if sign in text}
    return {_NAMES[word] for word in words if word in _NAMES} or signs


def coin_of(name: str) -> Unit:
    """The whole unit behind a name, and how many decimals of it the name is."""
    return SUBUNITS.get(name, Unit(name, 0))


def fewest_decimals(name: str) -> int:
    """Shares of an amount are rounded this finely even if the file holds only round numbers."""
    if name in SUBUNITS:
        return 0
    return 8 if name in COINS else 2
