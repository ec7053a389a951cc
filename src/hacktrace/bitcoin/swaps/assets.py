"""The assets and addresses that THORChain and Maya accept, which tell the two apart."""

import re
from dataclasses import dataclass

from hacktrace.bitcoin.swaps.model import MAYA, THORCHAIN

_BASE58 = "[1-9A-HJ-NP-Za-km-z]"
_EVM = "0[xX][0-9a-fA-F]{40}"


def _bech32(prefix: str) -> str:
    return f"(?i:{prefix}1[02-9ac-hj-np-z]{{30,}})"


# Forms only. They rule out the other network's reading, and do not check for typing errors.
_ADDRESS_FORMS = {
    chain: re.compile(form)
    for chain, form in {
        **dict.fromkeys(("ARB", "AVAX", "BASE", "BSC", "ETH", "POL"), _EVM),
        "ADA": _bech32("addr"),
        "BCH": f"(?i:[qp][02-9ac-hj-np-z]{{41}})|[13]{_BASE58}{{25,34}}",
        "BNB": _bech32("bnb"),
        "BTC": f"{_bech32('(bc|tb|bcrt)')}|[123mn]{_BASE58}{{25,34}}",
        "DASH": f"[X7]{_BASE58}{{33}}",
        "DOGE": f"[DA9]{_BASE58}{{33}}",
        "GAIA": _bech32("cosmos"),
        "KUJI": _bech32("kujira"),
        "LTC": f"{_bech32('ltc')}|[LM3]{_BASE58}{{25,34}}",
        "MAYA": _bech32("maya"),
        "NOBLE": _bech32("noble"),
        "SOL": f"{_BASE58}{{32,44}}",
        "SUI": "0[xX][0-9a-fA-F]{64}",
        "TERRA": _bech32("terra"),
        "THOR": _bech32("thor"),
        "TRON": f"T{_BASE58}{{33}}",
        "XRD": _bech32("account_rdx"),
        "XRP": f"r{_BASE58}{{24,34}}",
        "ZEC": f"t[13]{_BASE58}{{33}}|{_bech32('(tex|zs|u)')}",
    }.items()
}
_ANY_ADDRESS = re.compile(r"\w{31,}")
_REGISTERED_NAME = re.compile(r"[\w+-]{1,30}(\.[A-Za-z]{3,10})?")
_ASSET = re.compile(r"([A-Z]{3,10})([./~-])([A-Z0-9][A-Z0-9._-]*)")


@dataclass(frozen=True)
class Exchange:
    """THORChain or its fork Maya."""

    name: str
    own_chain: str
    own_tokens: frozenset[str]
    """Those that a memo may name without a chain."""
    chains: frozenset[str]
    separators: str
    """`.` is a native asset. Synths (/), trade (~) and secured assets (-) stay on its own chain."""
    codes: dict[str, str]

    def asset(self, written: str) -> str | None:
        """The asset spelled out, or None if that is no way to write one here."""
        asset = self.codes.get(written, written).upper()
        if asset in self.own_tokens:
            return f"{self.own_chain}.{asset}"
        parts = _ASSET.fullmatch(asset)
        return asset if parts and parts[2] in self.separators else None

    def lacks(self, asset: str) -> bool:
        """Whether only the other network has it. A chain that is new to us may be on either."""
        chain, _, symbol = _parts(asset)
        if chain == "THOR" != self.own_chain:
            return symbol != "RUNE"
        return chain in _ADDRESS_FORMS and chain not in self.chains

    def can_pay(self, asset: str, destination: str) -> bool:
        """An empty destination means the sender."""
        chain, separator, _ = _parts(asset)
        if chain not in _ADDRESS_FORMS:
            # Without an address, any text with a colon and a dot would pass for a swap.
            return bool(_ANY_ADDRESS.fullmatch(destination))
        return not destination or is_payee(
            destination, chain if separator == "." else self.own_chain
        )


def is_payee(text: str, chain: str) -> bool:
    """Whether it has the form of an address on that chain, or of a registered name."""
    return bool(_ADDRESS_FORMS[chain].fullmatch(text) or _REGISTERED_NAME.fullmatch(text))


def _parts(asset: str) -> tuple[str, str, str]:
    chain, separator, symbol = re.split(r"([./~-])", asset, maxsplit=1)
    return chain, separator, symbol


def _codes(table: str) -> dict[str, str]:
    entries = (entry.split("=") for entry in table.split())
    return {code: asset for codes, asset in entries for code in codes.split(",")}


EXCHANGES = (
    Exchange(
        THORCHAIN,
        "THOR",
        frozenset({"RUNE", "TCY", "RUJI"}),
        frozenset(_ADDRESS_FORMS) - {"ARB", "DASH", "KUJI", "MAYA", "XRD"},
        "./~-",
        _codes(
            """
            a=AVAX.AVAX ad=ADA.ADA b=BTC.BTC c=BCH.BCH d=DOGE.DOGE e=ETH.ETH f=BASE.ETH
            g=GAIA.ATOM l=LTC.LTC n=BNB.BNB o=SOL.SOL p=POL.POL r=THOR.RUNE s=BSC.BNB
            tr=TRON.TRX u=SUI.SUI x=XRP.XRP z=ZEC.ZEC
            """
        ),
    ),
    Exchange(
        MAYA,
        "MAYA",
        frozenset({"CACAO", "MAYA"}),
        frozenset({"ADA", "ARB", "BTC", "DASH", "ETH", "KUJI", "MAYA", "THOR", "XRD", "ZEC"}),
        "./~",
        _codes(
            """
            a,ae=ARB.ETH b,bb=BTC.BTC c,mc=MAYA.CACAO d,dd=DASH.DASH e,ee=ETH.ETH k,kk=KUJI.KUJI
            r,tr=THOR.RUNE x,xx=XRD.XRD z,zz=ZEC.ZEC ku=KUJI.USK
            et=ETH.USDT ec=ETH.USDC ep=ETH.PEPE ew=ETH.WSTETH
            at=ARB.USDT ac=ARB.USDC ad=ARB.DAI ap=ARB.PEPE aw=ARB.WSTETH ab=ARB.WBTC
            """
        ),
    ),
)
"""THORChain is first, because it wins a tie."""
