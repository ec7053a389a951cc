"""The currencies and coins that we know by name."""

import re
import unicodedata
from dataclasses import dataclass

from hacktrace.money.unit import Unit

_FIAT = (
    "USD EUR GBP CHF JPY CNY CAD AUD NZD HKD SGD KRW INR RUB BRL MXN ZAR SEK NOK DKK PLN CZK ILS "
    "SAR AED TRY UAH NGN KES GHS EGP IDR VND THB MYR PHP PKR TWD HUF"
)


@dataclass(frozen=True)
class Coin:
    names: str
    """In lower case and without spaces."""
    decimals: int
    """Of its smallest unit. A token can have others on another chain."""
    supply: int
    """A round number above all that has ever existed."""
    large: int
    """A transfer of this size is so rare that a whole number above it may count smallest units."""
    contract: str = ""
    """On Ethereum. Empty for a chain's own coin."""


COIN_FACTS = {
    "BTC": Coin("bitcoin", 8, 21 * 10**6, 2 * 10**4),
    "ETH": Coin("ethereum", 18, 2 * 10**8, 10**6),
    "BCH": Coin("bitcoincash", 8, 21 * 10**6, 10**6),
    "LTC": Coin("litecoin", 8, 84 * 10**6, 10**6),
    "XMR": Coin("monero", 12, 3 * 10**7, 10**6),
    "ZEC": Coin("zcash", 8, 21 * 10**6, 10**6),
    "XRP": Coin("ripple", 6, 10**11, 10**8),
    "SOL": Coin("solana", 9, 10**9, 10**7),
    "TRX": Coin("tron", 6, 2 * 10**11, 10**8),
    "BNB": Coin("binancecoin", 18, 3 * 10**8, 10**7),
    "POL": Coin("polygon", 18, 2 * 10**10, 10**9),
    "MATIC": Coin("", 18, 10**10, 10**9),
    "AVAX": Coin("avalanche", 18, 10**9, 10**8),
    "DOGE": Coin("dogecoin", 8, 10**12, 10**9),
    "USDT": Coin(
        "tether tetherusd", 6, 10**12, 10**8, "0xdac17f958d2ee523a2206206994597c13d831ec7"
    ),
    "USDC": Coin("usdcoin", 6, 10**12, 10**8, "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"),
    "DAI": Coin("daistablecoin", 18, 10**11, 10**9, "0x6b175474e89094c44da98b954eedeac495271d0f"),
    "WETH": Coin(
        "wrappedether", 18, 2 * 10**8, 10**6, "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2"
    ),
    "WBTC": Coin(
        "wrappedbtc wrappedbitcoin",
        8,
        21 * 10**6,
        2 * 10**4,
        "0x2260fac5e5542a773aa44fbcfedf7c193bc2c599",
    ),
}
FIAT, COINS = frozenset(_FIAT.split()), frozenset(COIN_FACTS)
CONTRACTS = {coin.contract: code for code, coin in COIN_FACTS.items() if coin.contract}
DOLLARS = ("USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN")
"""The sign $ is read as USD, unless something else names one of these."""
SUBUNITS = {"sat": Unit("BTC", 8), "wei": Unit("ETH", 18), "gwei": Unit("ETH", 9)}
"""Small units, each with its coin and how many decimals of that coin it is."""
SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₿": "BTC", "Ξ": "ETH", "₹": "INR"}

SPELLINGS = {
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
_NAMES = SPELLINGS | {name: code for code, c in COIN_FACTS.items() for name in c.names.split()}
_NAME_AND_CODE = re.compile(r"([^()]+)\(([^()]+)\)")


def unit_name(name: str) -> str:
    """One spelling for each currency that we know: `€`, `euro` and `Euro (EUR)` are all `EUR`."""
    name = unicodedata.normalize("NFC", name).strip()
    both = _NAME_AND_CODE.fullmatch(name)
    if both and unit_name(both[1]) == unit_name(both[2]):
        return unit_name(both[2])
    return SIGNS.get(name) or _NAMES.get(name.lower().replace(" ", ""), name)


def is_known(name: str) -> bool:
    """`name` is as `unit_name` spells it."""
    return name in COINS or name in FIAT or name in SUBUNITS


def coin_of(name: str) -> Unit:
    """The whole unit behind a name, and how many decimals of it the name is."""
    return SUBUNITS.get(name, Unit(name, 0))


def fewest_decimals(name: str) -> int:
    """Shares of an amount are rounded this finely even if the file holds only round numbers."""
    if name in SUBUNITS:
        return 0
    return 8 if name in COINS else 2
