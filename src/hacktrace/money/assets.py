"""The currencies and coins that we know by name."""

from hacktrace.money.unit import Unit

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


def unit_name(name: str) -> str:
    """One spelling for each currency that we know: `€`, `euro` and `eur` are all `EUR`."""
    name = name.strip()
    return SIGNS.get(name) or SPELLINGS.get(name.lower().replace(" ", ""), name)


def coin_of(name: str) -> Unit:
    """The whole unit behind a name, and how many decimals of it the name is."""
    return SUBUNITS.get(name, Unit(name, 0))


def fewest_decimals(name: str) -> int:
    """Shares of an amount are rounded this finely even if the file holds only round numbers."""
    if name in SUBUNITS:
        return 0
    return 8 if name in COINS else 2
