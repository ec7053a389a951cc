"""How the report writes amounts, shares, times and names."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

from hacktrace.money.unit import Unit

PLACES = {
    "services": "Reached services",
    "pooled": "Possibly at services",
    "swapped": "Swapped to other chains",
    "wallets": "Still in wallets",
    "unspent": "Unspent",
    "mixed": "Entered mixers",
    "seized": "Seized or returned",
    "fees": "Paid in fees",
    "not_followed": "Not followed",
}
ROLES = {
    "source": "Source",
    "wallet": "Wallet",
    "service": "Service",
    "pooled": "Possible service",
    "swapped": "Swap",
    "mixed": "CoinJoin",
    "seized": "Seized",
    "abandoned": "Not followed",
}
FEATURE_TITLES = {
    "log_balance": "Log balance",
    "in_degree": "In-degree",
    "out_degree": "Out-degree",
    "terminals_by_rho": "Terminals by ρ",
    "ttn": "Transfers to terminals",
    "lda": "First difference",
    "second_diff": "Second difference",
    "ldst": "Change in deviation",
}
POLICIES = {
    "haircut": "Haircut",
    "fifo": "FIFO",
    "lifo": "LIFO",
    "tiho": "TIHO",
    "libr": "LIBR",
    "poison": "Poison",
}
CUTS = {
    "dust": "Dust",
    "diluted": "Too diluted by clean coins",
    "budget": "The budget ran out",
    "source error": "The data source failed",
    "unknown inputs": "An input’s value is unknown",
    "decision": "The analyst’s decision",
    "rho": "Stopped by ρ",
    "overdraft": "Repaid an overdraft",
    "given up": "Tracing gave up",
    "unseen": "Declared stolen, but in no transfer",
}
MAX_TEXT = 500
MOMENT = "%Y-%m-%d %H:%M:%S"

# Direction overrides in a stranger's label could make the text beside it read differently.
_UNSAFE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """The text with a mark in place of each character that would act rather than show."""
    return _UNSAFE.sub("\ufffd", text)


def clipped(text: str, length: int = MAX_TEXT) -> str:
    """For labels and prose. An address is never shortened."""
    return visible(text if len(text) <= length else text[: length - 1] + "…")


def digits(amount: int, unit: Unit) -> str:
    """Every decimal place, so that a column lines up."""
    return f"{unit.decimal(amount):,f}"


def exact(amount: int, unit: Unit) -> str:
    """The exact amount for a sentence: zeros past the second decimal place are left off."""
    return _trimmed(digits(amount, unit), unit)


def rounded(amount: int, unit: Unit) -> str:
    """About four digits, for a label in a figure."""
    value = unit.decimal(amount)
    places = max(0, min(unit.decimals, 3 - value.adjusted())) if amount else 0
    return _trimmed(f"{value:,.{places}f}", unit)


def _trimmed(number: str, unit: Unit) -> str:
    whole, point, fraction = number.partition(".")
    return f"{whole}{point}{fraction[:2]}{fraction[2:].rstrip('0')} {unit.name}".rstrip()


def percent(share: float) -> str:
    """Never 0% for a little, nor 100% for nearly all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime(MOMENT)


def listed(names: Sequence[str], most: int = 6) -> str:
    shown = [*names[:most], *[f"{len(names) - most:,} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def file_stem(name: str, length: int = 100) -> str:
    """Only letters, digits and hyphens, so that no name can be a path. It may be empty."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[A-Za-z0-9]+", plain))[:length]
