"""How wallets export their history: each tool's headers, and the words for a direction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from hacktrace.tables.columns import Column

Direction = Literal["in", "out", "neither", "signed"]


@dataclass(frozen=True)
class HistoryLayout:
    name: str
    signs: tuple[str, ...] = ()
    """Headers that give the tool away, written as the names of a `Column` are."""
    columns: dict[str, str] = field(default_factory=dict)
    """The headers that are not among `USUAL_COLUMNS`, or that several of those would fit."""
    includes_fee: bool | None = None
    """Whether the amount of an outgoing row includes the fee. None if it may or may not."""
    unit: str | None = None
    """None where it depends on the wallet's settings."""


UNKNOWN = HistoryLayout("a wallet")
LAYOUTS = (
    HistoryLayout(
        "Electrum",
        ("octransactionhash", "amountchainbc"),
        {"txid": "octransactionhash", "amount": "amountchainbc", "fee": "networkfee(bc|satoshi)"},
        includes_fee=True,
        unit="BTC",
    ),
    HistoryLayout(
        "Electrum", ("transactionhash", "label", "value", "timestamp"), includes_fee=True
    ),
    HistoryLayout(
        "Electrum", ("txid", "bcvalue"), {"amount": "bcvalue"}, includes_fee=True, unit="BTC"
    ),
    HistoryLayout("Sparrow", ("date", "label", "value", "balance", "txid"), includes_fee=True),
    HistoryLayout(
        "Ledger Live",
        ("operationtype", "operationamount", "operationhash"),
        {
            "txid": "operationhash",
            "amount": "operationamount",
            "fee": "operationfees",
            "direction": "operationtype",
            "asset": "currencyticker",
            "time": "operationdate",
        },
        includes_fee=True,
        unit="BTC",
    ),
    HistoryLayout(
        "Trezor Suite",
        ("type", "transactionid", "amount", "amountunit"),
        {"direction": "type", "asset": "amountunit"},
        includes_fee=False,
    ),
)

TXID_NAMES = ("(tx|txn|transaction)(id|hash)s?", "hash|tx|txn|transactions?")
VOUT_NAME = "vout|(tx)?output(index|idx|number|no|n)?"
_UNIT = "((in)?(m?btc|bitcoin|sats?|satoshis?))?"
_AMOUNT = "(amount|value)"
USUAL_COLUMNS = {
    "txid": TXID_NAMES,
    "amount": (f"(net)?{_AMOUNT}{_UNIT}|btc{_AMOUNT}", f"(balancechange|delta|net|total){_UNIT}"),
    "sent": (f"{_AMOUNT}?(sent|out|outgoing|debit|withdrawal|spent){_AMOUNT}?{_UNIT}",),
    "received": (f"{_AMOUNT}?(received|in|incoming|credit|deposit){_AMOUNT}?{_UNIT}",),
    "fee": (f"(network|tx|transaction|miner)?fees?{_UNIT}",),
    "direction": ("direction|inout",),
    "asset": ("asset|coin|cryptocurrency|(amount)?unit",),
    "address": ("(to|recipient|destination)(address)?|address",),
    "vout": (VOUT_NAME,),
    "balance": (f"(running)?balance{_UNIT}",),
    "time": ("(block|unix)?timestamp", "(block)?date(and)?(time)?(utc)?", "(block)?time(utc)?"),
}

EXPLORER_KEYS = {
    "txid": ("txid", "hash"),
    "inputs": ("vin", "inputs"),
    "outputs": ("vout", "out", "outputs"),
    "spent": ("prevout", "prev_out"),
    "address": ("scriptpubkey_address", "addr", "address", "addresses"),
    "value": ("value", "output_value"),
    "time": ("block_time", "time", "blockTime"),
}
"""In the JSON of an address's transactions: Esplora's key, then Blockchain.com's, then others."""

KIND_NAME = "(tx|transaction|operation)?(type|typ|tipo|kind|art)|richtung|sens"
"""Such a column may hold directions in words that we do not know."""
_DIRECTIONS: dict[Direction, str] = {
    "in": """in incoming inbound inflow recv receive received receivedwith receivedfrom deposit
        credit income mined generate eingang empfangen""",
    "out": """out outgoing outbound outflow send sent sentto spend spent withdraw withdrawal debit
        ausgang gesendet""",
    "neither": "self senttoself paymenttoyourself consolidation utxoconsolidation fee fees failed",
    "signed": "joint coinjoin",
}
DIRECTIONS = {word: way for way, words in _DIRECTIONS.items() for word in words.split()}
NEVER_HAPPENED = "fail(ed|ure)|cancell?ed|replaced|dropped|conflicted|abandoned|rejected"


def recognise(header: Sequence[str]) -> HistoryLayout:
    for layout in LAYOUTS:
        if all(Column("", (sign,)).fits(header) for sign in layout.signs):
            return layout
    return UNKNOWN


def columns_of(layout: HistoryLayout) -> list[Column]:
    names = USUAL_COLUMNS | {key: (name,) for key, name in layout.columns.items()}
    return [Column(key, each, required=key == "txid") for key, each in names.items()]
