"""Roughly what a coin has cost, to tell its prices from another coin's. Never used as a price."""

from hacktrace.money.assets import COINS

_MARGIN = 3
_YEARLY_DRIFT = 2
"""How much wider the range gets with each year past the last that is listed."""

_Ranges = dict[int, tuple[float, float]]
# The lowest and the highest price in USD, from each year until the next that is listed.
_BTC: _Ranges = {
    2009: (0, 1),
    2011: (0.3, 32),
    2012: (4, 16),
    2013: (13, 1_200),
    2014: (150, 1_000),
    2017: (750, 20_000),
    2018: (3_100, 20_000),
    2020: (3_800, 29_000),
    2021: (15_000, 69_000),
    2024: (38_000, 130_000),
    2025: (38_000, 130_000),
}
_ETH: _Ranges = {
    2015: (0.4, 22),
    2017: (8, 900),
    2018: (80, 1_400),
    2021: (700, 5_000),
    2025: (700, 5_000),
}
_DOLLAR: _Ranges = {2009: (1, 1), 9999: (1, 1)}
_USD = {
    **dict.fromkeys(("BTC", "WBTC"), _BTC),
    **dict.fromkeys(("ETH", "WETH"), _ETH),
    **dict.fromkeys(("USDT", "USDC", "DAI"), _DOLLAR),
}
# The least and the most that a dollar has cost since 2009.
_RATES = {
    "USD": (1, 1),
    "EUR GBP CHF": (0.55, 1.2),
    "CAD AUD NZD SGD": (0.9, 2),
    "BRL PLN ILS SAR AED": (1.5, 6.5),
    "CNY HKD SEK NOK DKK": (5, 12),
    "MXN ZAR CZK": (6, 26),
    "TRY UAH": (1.4, 60),
    "JPY INR RUB": (27, 165),
    "KRW": (1_000, 1_600),
}
_PER_DOLLAR = {code: rates for codes, rates in _RATES.items() for code in codes.split()}
_ANY_RATE = (0.25, 1e9)
RANGED_ASSETS = frozenset(_USD)


def plausible_range(asset: str, currency: str, year: int) -> tuple[float, float] | None:
    """Outside it a price is not this asset's. None where we know too little to say."""
    years, currency = _USD.get(asset), "USD" if _USD.get(currency) is _DOLLAR else currency
    if years is None or currency in COINS:
        return None
    low, high = years[max((each for each in years if each <= year), default=min(years))]
    least, most = _PER_DOLLAR.get(currency, _ANY_RATE)
    margin = _MARGIN * _YEARLY_DRIFT ** min(max(0, year - max(years)), 20)
    return low * least / margin, high * most * margin
