"""DefiLlama's book of Bitcoin addresses. It is JavaScript, which is read as text and never run."""

import re
from collections.abc import Callable

import polars as pl

from hacktrace.labels.claims import Claims

SOURCE = "https://github.com/DefiLlama/DefiLlama-Adapters"

# The book has no categories, and also lists thieves, governments and funds, so only these keys
# are read. Their names and categories are model-labelled.
_KEYS = {
    "exchange": """arkhamExchange=Arkham Exchange, backpack=Backpack, bigone=BigONE,
        binance=Binance, bingCex=BingX, bitfinex=Bitfinex, bitget=Bitget, bitkub=Bitkub,
        bitmex=BitMEX, bitrue=Bitrue, bitunixCex=Bitunix, blofinCex=BloFin, btse=BTSE, bybit=Bybit,
        coindcx=CoinDCX, coinex=CoinEx, coinsquare=Coinsquare, coinw=CoinW, cryptoCom=Crypto.com,
        deribit=Deribit, exmo=EXMO, gateIo=Gate.io, hashkeyExchange=HashKey Exchange, huobi=Huobi,
        indodax=Indodax, korbit=Korbit, kraken=Kraken, kucoin=KuCoin, latoken=LATOKEN, lbank=LBank,
        mexcCex=MEXC, okcoin=Okcoin, okex=OKX, phemex=Phemex, pionexCex=Pionex, probit=ProBit,
        river=River, robinhood=Robinhood, swissborg=SwissBorg, toobit=Toobit, weex=WEEX,
        wooCEX=WOO X""",
    "defi_bridge": """avalanche=Avalanche Bridge, bevm=BEVM, bitlayerBridge=Bitlayer,
        bsquaredBTC=B² Network, merlin=Merlin, multibit=MultiBit, nerveNetworkBridge=NerveNetwork,
        rosenBridge=Rosen Bridge, unitbtc=Unit, xlink=XLink""",
}
_HOLDERS = {
    key: (name, category)
    for category, entries in _KEYS.items()
    for key, name in (entry.strip().split("=") for entry in entries.split(","))
}
_TEXT_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_LIST = re.compile(r"""(?<![\w.-])([\w-]+)["']?\s*[:=]\s*\[([^\[\]]*)\]""")
_IMPORT = re.compile(r"""\[\s*["'](\w+)["'],\s*["']\./([\w-]+\.js)["']\s*\]""")
_EXPORT = re.compile(r"module\.exports\s*=\s*\[([^\[\]]*)\]")
_ADDRESS = re.compile(r"""["']((?:[13]|bc1)[0-9A-Za-z]{24,87})["']""")


def read_book(index: bytes, beside: Callable[[str], bytes], origin: str) -> Claims:
    """`beside` gives a file that the index imports, as it does for the longest lists."""
    code = _without_comments(index)
    lists = _LIST.findall(code)
    for key, file in dict(_IMPORT.findall(code)).items():
        if key in _HOLDERS:
            lists += [(key, items) for items in _EXPORT.findall(_without_comments(beside(file)))]
    rows = pl.DataFrame(
        [
            (address, *_HOLDERS[key])
            for key, items in lists
            if key in _HOLDERS
            for address in _ADDRESS.findall(items)
        ],
        dict.fromkeys(["subject", "label", "category"], pl.String),
        orient="row",
    )
    # A bridge's coins often lie with a custodian, whose cluster is not the bridge's.
    rows = rows.with_columns(defines_cluster=pl.col("category") == "exchange")
    return Claims.of(
        rows, source=SOURCE, confidence="trusted_provider", network="BTC", origin=origin
    )


def _without_comments(script: bytes) -> str:
    """An address is withdrawn by commenting it out."""
    return _TEXT_OR_COMMENT.sub(lambda found: found[1] or "", script.decode(errors="replace"))
