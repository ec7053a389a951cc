"""The words for categories and confidence: GraphSense's, and those that people use instead."""

import re
from functools import lru_cache

from hacktrace.labels.model import TRUSTED_LEVEL, Kind, Label
from hacktrace.tables.columns import squeeze

_CATEGORIES = {
    Kind.SEIZED: "seized seizure confiscated forfeited government law_enforcement police",
    Kind.RETURNED: "returned recovered refunded",
    Kind.THIEF: """hacking hack hacked hacker exploit exploiter perpetrator attacker thief theft
        stolen heist""",
    Kind.SERVICE: """service exchange cex dex vasp otc broker bank custodian custodial mixer
        tumbler gambling casino betting market marketplace shop merchant payment_processor
        atm faucet mining_pool hosting vpn defi bridge swap swapper lending escrow_wallet ico_wallet
        deposit_wallet filesharing index search_engine nameservice defi_dex_pair""",
    Kind.ABUSE: """abuse sanction sanctioned ofac black_list gov_black_list scam scammer fraud
        phishing extortion sextortion ransomware malware money_laundering financial_crime
        ponzi_scheme pyramid_scheme social_engineering data_breach terrorism extremism drugs
        weapons counterfeit violence murder torture human_trafficking""",
    Kind.OTHER: """user victim donation miner organization entity individual person personal
        private wallet cold_wallet hot_wallet warm_wallet white_list gov_white_list white_usage
        gray_usage mixing coinjoin defi_token defi_custody defi_dao dark_web mention deployer
        funder item collectible atomic_swap coin_swap sim_swap unknown other none""",
}
_KINDS = {squeeze(word): kind for kind, words in _CATEGORIES.items() for word in words.split()}
_DOUBTING = {"no", "non", "not", "maybe", "possible", "possibly", "suspected", "fake", "?"}
_GENERIC = {"wallet", "wallets", "address", "account", "deposit", "hot", "cold", "reserve", "vault"}
_SWAPPING = {"swap", "swaps", "swapper", "bridge", "bridges", "dex"}
_SANCTIONING = {"sanction", "sanctions", "sanctioned", "ofac"}
# GraphSense files its copy of the list under the category `user`, so only the source tells.
_OFAC_LIST = re.compile(
    r"https?://((www\.)?treasury\.gov/ofac/downloads|sanctionslistservice\.ofac\.treas\.gov)/"
)
_AUTHORITIES = {"government", "police"}

UNSTATED = "unstated"
_CONFIDENCES = {
    100: "override ownership ledger_immanent certain",
    90: "manual_transaction confirmed verified very_high",
    70: "service_api forensic_investigation high",
    60: "authority_data",
    50: "trusted_provider service_data forensic medium likely probable",
    40: "untrusted_transaction",
    # The user chose the file, so its silence counts for more than a stated doubt.
    TRUSTED_LEVEL: UNSTATED,
    20: "web_crawl low possible unconfirmed unverified",
    10: "heuristic very_low",
    5: "unknown",
}
_LEVELS = {squeeze(word): level for level, words in _CONFIDENCES.items() for word in words.split()}

_FLAGS = {
    **dict.fromkeys(["true", "yes", "y", "on", "x", "1", "1.0"], True),
    **dict.fromkeys(["false", "no", "n", "off", "0", "0.0"], False),
}


def kind_of(category: str) -> Kind | None:
    """What one category, or a list of them, means. None if no part of it is known."""
    kinds = {kind for part in _phrases(category) for kind in _kinds_in(part)}
    return next((kind for kind in Kind if kind in kinds), None)


def is_swap_service(label: Label) -> bool:
    """The label names a service that swaps coins for another asset or bridges them to a chain."""
    return label.kind is Kind.SERVICE and bool(_SWAPPING & _words_for(label.category, Kind.SERVICE))


def is_sanctioned(label: Label) -> bool:
    """The label says that the address is on a sanctions list. It can be of any kind."""
    by_category = _SANCTIONING & _words_for(label.category, Kind.ABUSE)
    return bool(by_category or _OFAC_LIST.match(label.source))


@lru_cache(maxsize=1024)
def _words_for(category: str | None, kind: Kind) -> frozenset[str]:
    """The words of those phrases of a category that mean this kind."""
    phrases = [phrase for phrase in _phrases(category or "") if kind in _kinds_in(phrase)]
    return frozenset(re.findall(r"[^\W_]+", " ".join(phrases).casefold()))


def _phrases(category: str) -> list[str]:
    return re.split(r"[,;|/()]", category)


def _kinds_in(phrase: str) -> list[Kind]:
    words = re.findall(r"[^\W_]+|\?", phrase.casefold())
    if _DOUBTING.intersection(words):
        return []
    if whole := _look_up(squeeze(phrase)):
        return [whole]
    # The last noun says what a phrase names: "bank fraud" is no bank, "exchange wallet" is one's.
    last = next((word for word in reversed(words) if word not in _GENERIC), None)
    kinds = [(word, kind) for word in words if (kind := _look_up(word))]
    return [
        kind
        for word, kind in kinds
        if word == last or (kind is not Kind.SERVICE and word not in _AUTHORITIES)
    ]


def _look_up(word: str) -> Kind | None:
    return _KINDS.get(word) or _KINDS.get(word.removesuffix("s"))


def level_of(confidence: str) -> int | None:
    """A name, a number up to 100, a percentage, or a fraction up to 1. None if it is none."""
    try:
        value = float(confidence.removesuffix("%").replace(",", "."))
    except ValueError:
        return _LEVELS.get(squeeze(confidence))
    level = 100 * value if value <= 1 and not confidence.endswith("%") else value
    return round(level) if 0 <= level <= 100 else None


def flag_of(text: str) -> bool | None:
    return _FLAGS.get(text.strip().lower())
