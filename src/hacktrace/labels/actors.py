"""One readable name for all the wallets of an actor.

Two names for one business split a total, but one name for two businesses sends a freeze request
to the wrong one. So names are joined only by the rules here, and never because they look alike.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from hacktrace.labels.model import Kind
from hacktrace.tables.columns import squeeze

_WELL_KNOWN = """
Binance, binance.com | Binance US | Bitfinex, bitfinex.com | Bitget, bitget.com | Bitkub, bitkub.com
BitMEX, bitmex.com | Bitpanda, bitpanda.com | BitPay, bitpay.com | Bitrue, bitrue.com
Bitso, bitso.com | Bitstamp, bitstamp.net | Bittrex, bittrex.com | Bybit, bybit.com
Coinbase, coinbase.com | CoinEx, coinex.com | CoinJar, coinjar.com | CoinW, coinw.com | Crypto.com
Deribit, deribit.com | EXMO, exmo.com | Gate.io, gate.com | Gemini, gemini.com | HitBTC, hitbtc.com
Huobi, huobi.com, HTX, htx.com | Indodax, indodax.com | Korbit, korbit.co.kr | Kraken, kraken.com
KuCoin, kucoin.com | LocalBitcoins, localbitcoins.com | Luno, luno.com | MEXC, mexc.com
Mercado Bitcoin, mercadobitcoin.com.br | Mt. Gox, mtgox.com | Okcoin, okcoin.com
OKX, okx.com, OKEx, okex.com | Paxful, paxful.com | Poloniex, poloniex.com
Robinhood, robinhood.com | SwissBorg, swissborg.com | THORChain | Maya Protocol, MAYAChain
"""
"""The name to show, then its other spellings. Case, spaces and punctuation do not count."""
_NAMES = {
    squeeze(spelling): entry.split(",")[0].strip()
    for entry in _WELL_KNOWN.strip().replace("\n", "|").split("|")
    for spelling in entry.split(",")
}
_MISFILED = (pl.col("actor") == "coinw") & (pl.col("label") == "CoinJar.com")
"""GraphSense's walletexplorer.yaml files this wallet under another exchange."""

_PURPOSE = "hot|cold|warm|deposit|withdrawal|reserves?"
_PLACE = "wallets?|address(?:es)?|storage"
# "Acme cold wallet 3", but neither "Liberty Reserve", "Sudoku Wallet" nor "Exchange 4".
_WALLET = rf"(?i)[\s:_(-]+(?:{_PURPOSE})[ _-]?(?:{_PLACE})(?: btc)?(?:[ _-]?#?\d+)?\)?$"
# After a well-known name less is enough: "Binance 14", "Kraken deposit".
_WALLET_WORDS = rf"(?:[\s:_(#-]+(?:{_PURPOSE}|{_PLACE}|vaults?|btc|\d+)\)?)+$"
_OWN_BRAND = r"^\S+ wallet$"
"""Bitget Wallet is not the exchange Bitget."""
_NO_NAME = (
    r"^(?:(?:an?|the|unknown|unidentified|unlabell?ed|unnamed|other|none|null|n/a|suspected"
    r"|possible|probable|likely|btc|bitcoin|crypto|exchange|cex|service|mixer|casino|market|bridge"
    r"|bank|otc|vasp|custodian|customer|user|entity)\b|\W)*$"
)

HAS_ACTOR = (pl.col("kind") == Kind.SERVICE.value) | pl.col("actor").is_not_null()
"""Other labels describe an address, and need not name anyone."""


class Actor(NamedTuple):
    """An entry of a GraphSense actor pack."""

    id: str
    name: str


def names_by_id(actors: Iterable[Actor]) -> dict[str, str]:
    """Actors that share a name keep their ids beside it, as the two exchanges called 1Coin do."""
    names = dict(actors)
    uses = Counter(squeeze(name) for name in names.values())
    return {
        id: name if uses[squeeze(name)] == 1 else f"{name} ({id})"
        for id, name in names.items()
        if squeeze(id) not in _NAMES
    }


def settle_names(written: pl.DataFrame) -> pl.DataFrame:
    """For distinct pairs of `actor` and `label`, each `name` that is not already as written.

    The result does not depend on the order of the pairs.
    """
    actor, label, stated, name = map(pl.col, ["actor", "label", "stated", "name"])
    is_stated = ~actor.str.to_lowercase().str.contains(_NO_NAME) & ~_MISFILED
    rows = (
        written.lazy()
        .with_columns(stated=pl.when(is_stated).then(actor).otherwise(label))
        .with_columns(known=_well_known(stated.str.to_lowercase()), name=_without_wallet(stated))
        .with_columns(key=name.str.to_lowercase())
    )
    # An id such as `bitzinocom` is best spelled by a label such as "BitZino.com".
    id, site = _squeezed(actor), _squeezed(label.str.replace(r"\.[a-z.]+$", ""))
    spells_id = (actor == pl.col("key")) & ((_squeezed(label) == id) | (site == id))
    spellings = pl.concat(
        [
            rows.select("key", "name", is_id=(name == pl.col("key"))),
            rows.filter(spells_id).select("key", name=label, is_id=pl.lit(False)),
        ]
    )
    best = (
        spellings.sort("is_id", name == name.str.to_uppercase(), name.str.len_chars(), "name")
        .unique("key", keep="first")
        .select("key", best="name")
    )
    return (
        rows.join(best, "key")
        .select("actor", "label", name=pl.coalesce("known", "best"))
        .filter(name != pl.coalesce("actor", "label"))
        .collect()
    )


def with_names(rows: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Put the result of `settle_names` in the `actor` column."""
    if names.is_empty():
        return rows
    named = rows.join(names, ["actor", "label"], "left", nulls_equal=True, maintain_order="left")
    actor = pl.coalesce(pl.when(HAS_ACTOR).then("name"), "actor")
    return named.with_columns(actor=actor).drop("name")


def _well_known(lower: pl.Expr) -> pl.Expr:
    name = _squeezed(lower.str.replace(_WALLET_WORDS, "")).replace_strict(_NAMES, default=None)
    return pl.when(~lower.str.contains(_OWN_BRAND)).then(name)


def _without_wallet(text: pl.Expr) -> pl.Expr:
    """Wallets of an "unknown exchange" need not be one exchange's, so they keep their labels."""
    name = text.str.replace(_WALLET, "")
    return pl.when(name.str.to_lowercase().str.contains(_NO_NAME)).then(text).otherwise(name)


def _squeezed(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().str.replace_all(r"[\s._-]+", "")
