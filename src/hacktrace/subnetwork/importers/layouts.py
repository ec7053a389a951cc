"""The columns of a file of transfers: their usual names, and what particular tools make of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from hacktrace.subnetwork.importers.signs import holder_of, named_holder
from hacktrace.tables.columns import Column, squeeze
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
_OPTIONAL: dict[str, tuple[str, ...]] = {
    "txid": (f"{_TX}(hash|id)", "hash|tx|transaction", "(transfer|payment)?id"),
    "date": (DATE_NAME,),
    "asset": (
        "(asset|token|currency|coin)(symbol|code|ticker)",
        "asset|currency|ccy",
        "symbol|ticker|token|coin|unit",
    ),
    "contract": ("(token|asset)(contract)?address|tokencontract",),
    # These are found by their values, unless the user names them.
    **dict.fromkeys(("failed", "decimals", "time_zone"), ()),
    "sender_label": (f"{_FROM}{_PARTY}?(label|nametag|tag|entity|actor)", f"{_FROM}name"),
    "receiver_label": (f"{_TO}{_PARTY}?(label|nametag|tag|entity|actor)", f"{_TO}name"),
}
_USUAL = (
    Column("time", TIME_NAMES, required=False),
    Column("sender", _party(_FROM)),
    Column("receiver", _party(_TO)),
    Column(
        "amount", (_AMOUNT, f"(sent)?({KNOWN_UNIT})(sent)?", "(net|gross)amount", "gross|betrag")
    ),
    *(Column(key, names, required=False) for key, names in _OPTIONAL.items()),
)


@dataclass(frozen=True)
class FileLayout:
    """One tool's export: the headers that give it away, and how to make it a usual table."""

    name: str
    signs: tuple[str, ...]
    columns: tuple[Column, ...]
    adapt: Callable[[Table], Table] = lambda table: table
    unit: str = ""
    """What the amounts count if neither the file nor the user says."""
    counts: Literal["whole", "smallest"] | None = None
    """The units that its own column of amounts counts."""
    states: Mapping[str, bool] = field(default_factory=dict)
    """Whether money moved, for the states to which it gives a meaning of its own."""
    harmless: tuple[str, ...] = ()
    """Headers of columns that only look as if they mattered."""
    usual_decimals: bool = False
    """It covers no chain on which a known token has other decimals."""
    whole_transactions: tuple[str, ...] = ()
    """A row that fills these columns is a whole transaction, so its hash counts once."""
    own_states: str = ""
    """The headers of its own columns of states, which win over any that were added."""

    def counted_by(self, header: str) -> str | None:
        """A column that the user chooses need not count what the tool's own does."""
        own = next(column for column in self.columns if column.key == "amount")
        return self.counts if own.fits([header]) else None


def _columns(**changed: str) -> tuple[Column, ...]:
    """The usual columns, with some renamed or added."""
    required = {column.key for column in _USUAL if column.required}
    special = [Column(key, (name,), key in required) for key, name in changed.items()]
    return (*special, *(column for column in _USUAL if column.key not in changed))


def _etherscan(table: Table) -> Table:
    """What its CSV files and API answers share."""
    if table.separator != ";" and not table.dialect.decimal_mark:
        table = replace(table, dialect=replace(table.dialect, decimal_mark="."))
    if "created" in table:
        table = table.with_cells(receiver=table.text("receiver").fill_null(table.text("created")))
    return table


def _etherscan_transactions(table: Table) -> Table:
    table = _etherscan(table)
    if not squeeze(table.headers["amount"]).startswith("valuein"):
        return table
    # IN and OUT are as the exported address sees them, so one of the two is zero.
    received = table.text("amount")
    amount = received.zip_with(received.str.contains("[1-9]").fill_null(False), table.text("sent"))
    return table.with_cells(amount=amount)


def _etherscan_api(table: Table) -> Table:
    """People join its lists of transactions and of token transfers, which share a header."""
    if "asset" not in table and "decimals" not in table:
        created = table.text("receiver").is_null() | table.text("contract").is_null()
        if "contract" in table and created.all():
            table = table.renamed("contract", "created")
    elif "contract" in table:
        created = table.text("receiver").is_null() & table.text("asset").is_null()
        table = table.with_cells(
            receiver=table.text("contract").zip_with(created, table.text("receiver")),
            contract=table.text("contract").set(created, None),
        )
    return _etherscan(table)


def _pathfinder(table: Table) -> Table:
    """A fee is a negative row, and the word for its receiver is translated."""
    amount = table.text("amount")
    fee = amount.str.starts_with("-").fill_null(False) | (table.text("receiver") == "fee")
    coin = table.text("asset").str.to_uppercase()
    return table.with_cells(amount=amount.str.strip_prefix("-"), fee=fee, asset=coin)


def _venmo(table: Table) -> Table:
    """`From` is who asked, so in a charge it is the payee. A bank transfer names nobody."""
    table = table.filter(table.text("time").is_not_null() | table.text("amount").is_not_null())
    charge = table.text("type").str.to_lowercase().eq_missing("charge")
    asker, asked, amount = table.text("sender"), table.text("receiver"), table.text("amount")
    sender, receiver = asked.zip_with(charge, asker), asker.zip_with(charge, asked)
    paid = amount.str.contains("[-−(]").fill_null(False)
    unnamed = (sender.is_null() | receiver.is_null()) & amount.is_not_null()
    if unnamed.any():
        holder = named_holder(table) or holder_of(sender, receiver, paid)
        if not holder:
            cure = "Name the account's holder with `statement_of=NAME`"
            table.refuse("type", unnamed, f"does not say whose account it is. {cure}")
        sender = sender.fill_null(table.text("funding").set(paid, holder))
        receiver = receiver.fill_null(table.text("destination").set(~paid, holder))
    unsigned = amount.str.replace_all("[-−+()]", "")
    return table.with_cells(sender=sender, receiver=receiver, amount=unsigned)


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
)
USUAL = FileLayout("", (), _USUAL)
_ACTOR = "sendingaddresslabel|fromactor"
_API_STATES = "iserror|txreceiptstatus|errcode"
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
        ),
        _etherscan_transactions,
        counts="whole",
        states={"0": True, "1": False},
        harmless=("method",),
        whole_transactions=("txnfee[a-z]*",),
        own_states="status|errcode",
    ),
    FileLayout(
        "Etherscan API token transfers",
        ("tokensymbol", "contractaddress", "tokendecimal", "value"),
        _columns(amount="value", contract="contractaddress", decimals="tokendecimal"),
        _etherscan_api,
        "ETH",
        "smallest",
        whole_transactions=("nonce", "iserror"),
        own_states=_API_STATES,
    ),
    FileLayout(
        "Etherscan token transfers",
        ("tokensymbol", "contractaddress", "unixtimestamp"),
        _columns(amount="(token)?value", contract="contractaddress"),
        _etherscan,
        counts="whole",
    ),
    FileLayout(
        "Etherscan API transactions",
        ("blocknumber", "timestamp", "iserror", "value", "gas(used)?"),
        _columns(amount="value", contract="contractaddress"),
        _etherscan_api,
        "ETH",
        "smallest",
        whole_transactions=("nonce", "iserror"),
        own_states=_API_STATES,
    ),
    FileLayout(
        "Etherscan page",
        ("fromnametag", "tonametag", "amount", "valueusd"),
        _columns(amount="amount", txid="(parent)?transactionhash|txhash"),
        _etherscan,
        counts="whole",
        harmless=("method",),
        whole_transactions=("txnfee",),
    ),
    FileLayout(
        "GraphSense Pathfinder",
        ("valueraw|amountraw", "currency|cryptoasset", "txhash|transactionhash", _ACTOR),
        _columns(amount="valueraw|amountraw", asset="currency|cryptoasset"),
        _pathfinder,
        counts="smallest",
        usual_decimals=True,
    ),
    FileLayout(
        "Venmo",
        ("amounttotal", "fundingsource", "destination", "from", "to"),
        _columns(
            sender="from",
            receiver="to",
            amount="amounttotal",
            type="type",
            funding="fundingsource",
            destination="destination",
        ),
        _venmo,
        "USD",
        "whole",
        states={"issued": True},
        harmless=("note",),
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
        counts="whole",
        harmless=("receivingcurrency", "paymentformat"),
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
