"""The columns of a file of transfers: their usual names, and what particular tools make of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from hacktrace.tables.columns import Column, remark, squeeze
from hacktrace.tables.grid import repeated
from hacktrace.tables.table import Table
from hacktrace.tables.times import DATE_NAME, TIME_NAMES
from hacktrace.tables.units import AMOUNT_WORD, KNOWN_UNIT

_FROM = "((sent)?from|sender|sending|source|src|origin|originator|orig|payer|debtor|debit|input)"
_TO = (
    "((sent)?to|receiver|receiving|recipient|target|destination|dest|dst|beneficiary|bene|payee"
    "|creditor|credit|output)"
)
_PARTY = "((wallet)?address|addr|account|acct|wallet|node|iban)"


def _party(side: str) -> tuple[str, ...]:
    return (
        f"{side}{_PARTY}(id|number|no|hash)?|{_PARTY}(id)?{side}",
        f"(?!debit|credit$)(tx)?{side}(id)?",  # on their own, these two head amounts
        f"{side}(name|entity|cluster|user)|name{side}",
    )


_AMOUNT = (
    f"(tx|txn|transaction|transfer|token|base|total|{KNOWN_UNIT})?({AMOUNT_WORD})"
    f"((in)?({KNOWN_UNIT})|raw|sent|paid|transferred)?"
)
_TX = "(tx|txn|tran|transaction|evttx)"
_OPTIONAL = {
    "txid": (f"{_TX}(hash|id)", "hash|tx|transaction", "(transfer|payment)?id"),
    "date": (DATE_NAME,),
    "asset": (
        "(asset|token|currency|coin)(symbol|code|ticker)",
        "asset|currency|ccy",
        "symbol|ticker|token|coin|unit",
    ),
    "contract": ("(token|asset)(contract)?address|tokencontract",),
    "failed": ("iserror|failed", "txreceiptstatus|(tx)?status|success"),
    "sender_label": (f"{_FROM}{_PARTY}?(label|nametag|tag|entity)", f"{_FROM}name"),
    "receiver_label": (f"{_TO}{_PARTY}?(label|nametag|tag|entity)", f"{_TO}name"),
}
_USUAL = (
    Column("time", TIME_NAMES, required=False),
    Column("sender", _party(_FROM)),
    Column("receiver", _party(_TO)),
    Column("amount", (_AMOUNT, f"(sent)?({KNOWN_UNIT})(sent)?", "(net|gross)amount")),
    *(Column(key, names, required=False) for key, names in _OPTIONAL.items()),
)


@dataclass(frozen=True)
class FileLayout:
    """One tool's export: the headers that give it away, and how to make it a usual table."""

    name: str
    signs: tuple[str, ...]
    columns: tuple[Column, ...]
    adapt: Callable[[Table], Table]
    unit: str = ""
    """What the amounts count if neither the file nor the user says."""


def _columns(**changed: str) -> tuple[Column, ...]:
    """The usual columns, with some renamed or added."""
    required = {column.key for column in _USUAL if column.required}
    special = [Column(key, (name,), key in required) for key, name in changed.items()]
    return (*special, *(column for column in _USUAL if column.key not in changed))


def _without(table: Table, failed: pl.Series) -> Table:
    if not failed.any():
        return table
    return table.filter(~failed.fill_null(False)).noting("failed_left_out", count=failed.sum())


def _usual(table: Table) -> Table:
    if "failed" not in table:
        return table
    header, status = squeeze(table.headers["failed"]), table.text("failed").str.to_lowercase()
    if header in ("iserror", "failed"):
        return _without(table, status.is_in(["1", "true", "yes"]))
    failed = status.str.contains(r"^(fail|error|revert|reject|cancel|declin|dropped)")
    no = ["0", "false", "no"] if header in ("txreceiptstatus", "success") else []
    return _without(table, failed | status.is_in(no))


def _etherscan(table: Table) -> Table:
    """What its CSV files and API answers share."""
    if table.separator != ";" and not table.dialect.decimal_mark:
        table = replace(table, dialect=replace(table.dialect, decimal_mark="."))
    if "created" in table:
        table = table.with_cells(receiver=table.text("receiver").fill_null(table.text("created")))
    return table


def _etherscan_transactions(table: Table) -> Table:
    status = table.text("failed")
    failed = ~status.str.to_lowercase().is_in(["0", "success"]) | table.text("error").is_not_null()
    table = _etherscan(_without(table, failed))
    # IN and OUT are as the exported address sees them, so one of the two is zero.
    received = table.text("amount")
    amount = received.zip_with(received.str.contains("[1-9]").fill_null(False), table.text("sent"))
    headers = {**table.headers, "amount": f"Value({remark(table.headers['amount'])})"}
    return replace(table.with_cells(amount=amount), headers=headers)


def _etherscan_api(table: Table) -> Table:
    table = _etherscan(_usual(table))
    if "asset" in table:
        return table
    return table.with_cells(decimals=repeated("18", table.frame.height, pl.String))


def _pathfinder(table: Table) -> Table:
    """A fee is a negative row, and the word for its receiver is translated."""
    amount = table.text("amount")
    fee = amount.str.starts_with("-").fill_null(False) | (table.text("receiver") == "fee")
    coin = table.text("asset").str.to_uppercase()
    decimals = coin.replace_strict(_RAW_DECIMALS, default=None, return_dtype=pl.String)
    unsigned = amount.str.strip_prefix("-")
    return table.with_cells(amount=unsigned, fee=fee, decimals=decimals, asset=coin)


_RAW_DECIMALS = {
    **dict.fromkeys(("BTC", "BCH", "LTC", "ZEC", "WBTC"), "8"),
    **dict.fromkeys(("ETH", "WETH", "DAI"), "18"),
    **dict.fromkeys(("TRX", "USDT", "USDC"), "6"),
}


def _amlworld(table: Table) -> Table:
    """An account number is only unique within its bank."""
    return table.with_cells(
        sender=table.text("sender_bank") + ":" + table.text("sender"),
        receiver=table.text("receiver_bank") + ":" + table.text("receiver"),
    )


OWN_MARK = "hacktrace"
OWN = FileLayout(
    "hacktrace",
    (OWN_MARK, "senderrole", "time"),
    _columns(
        amount="amount",
        asset="unit",
        description=OWN_MARK,
        sender_role="senderrole",
        receiver_role="receiverrole",
        sender_reason="senderreason",
        receiver_reason="receiverreason",
    ),
    lambda table: table,
)
USUAL = FileLayout("", (), _USUAL, _usual)
_LAYOUTS = (
    OWN,
    FileLayout(
        "Etherscan transactions",
        ("valuein[a-z]+", "valueout[a-z]+", "unixtimestamp|datetime(utc)?"),
        _columns(
            sender="from",
            receiver="(tx)?to",
            amount="valuein[a-z]+",
            sent="valueout[a-z]+",
            created="contractaddress",
            error="errcode",
        ),
        _etherscan_transactions,
    ),
    FileLayout(
        "Etherscan token transfers",
        ("tokensymbol", "contractaddress", "unixtimestamp"),
        _columns(amount="(token)?value", contract="contractaddress"),
        _etherscan,
    ),
    FileLayout(
        "Etherscan API token transfers",
        ("tokensymbol", "contractaddress", "tokendecimal"),
        _columns(amount="value", contract="contractaddress", decimals="tokendecimal"),
        _etherscan_api,
    ),
    FileLayout(
        "Etherscan API transactions",
        ("blocknumber", "timestamp", "iserror", "value", "gas(used)?"),
        _columns(amount="value", created="contractaddress"),
        _etherscan_api,
        "ETH",
    ),
    FileLayout(
        "GraphSense Pathfinder",
        ("valueraw", "currency", "txhash"),
        _columns(amount="valueraw", txid="txhash"),
        _pathfinder,
    ),
    FileLayout(
        "AMLworld",
        ("frombank", "tobank", "amountpaid", "paymentcurrency"),
        _columns(
            sender="fromaccount",
            receiver="toaccount",
            sender_bank="frombank",
            receiver_bank="tobank",
            amount="amountpaid",
            asset="paymentcurrency",
        ),
        _amlworld,
    ),
)


def recognise(header: Sequence[str]) -> tuple[FileLayout, list[str]]:
    """The layout of a file, and its header with a name of its own for each column."""
    for layout in _LAYOUTS:
        if all(Column("", (sign,)).fits(header) for sign in layout.signs):
            return layout, _name_accounts(header) if layout.name == "AMLworld" else list(header)
    return USUAL, list(header)


def _name_accounts(header: Sequence[str]) -> list[str]:
    """Both are called `Account`, and each follows its bank."""
    sides = {"frombank": "From Account", "tobank": "To Account"}
    return [
        sides.get(squeeze(before), name) if squeeze(name).startswith("account") else name
        for before, name in zip(("", *header), header, strict=False)
    ]
