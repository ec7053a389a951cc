"""The columns of a statement: their usual names, and those in particular exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hacktrace.tables.columns import Column, squeeze
from hacktrace.tables.units import KNOWN_UNIT

_UNIT = f"((in)?({KNOWN_UNIT}))?"
_OTHER = "(counterparty|counterpart|contra|otherparty|partner)"
_NUMBER = "((account|acct)(id|number|no)?|iban|address|id)"
_EITHER = "payeepayer|payerpayee|tofrom|fromto|senderrecipient|senderreceiver"


def _money(words: str) -> tuple[str, ...]:
    return (f"({words})(amount|amt)?{_UNIT}|amount(?!paid)({words}){_UNIT}",)


COLUMNS = tuple(
    Column(key, names, required=False)
    for key, names in {
        "counterparty": (f"{_OTHER}{_NUMBER}|counteraccount", f"{_OTHER}|{_EITHER}"),
        "counterparty_name": (f"{_OTHER}(name)?",),
        "debit": _money("debits?|debited|withdrawals?|withdrawn|(paid|money)?out|outflow|sent"),
        "credit": _money("credits?|credited|deposits?|(paid|money)?in|inflow|received"),
        "direction": (
            "direction|(debitcredit|creditdebit|drcr|crdr|dc|cd|inout)(indicator|flag)?|cdtdbtind",
        ),
        "running_balance": (f"(running|account|new)?(balance|bal)(after)?{_UNIT}",),
        "owner": ("(own|my)?(account|acct)(id|number|no|iban)?|iban", "(account)?(owner|holder)"),
    }.items()
)
"""They help to find the header, and `columns` may name them."""
NAME = Column("counterparty_name", ("payee|merchant|name|beneficiary|recipient|payer|to|from",))
"""Only in a table that is known to be a statement do these name the other party."""
KIND = Column("direction", ("(transaction|entry)?type|side",))
DESCRIPTION = Column(
    "description", ("(transaction)?(description|details|narrative|narration)|particulars", "memo")
)
FEE = Column("fees", (f"(total|transaction|bank)?(fees?|charges?)(amount)?{_UNIT}",))

PAYS = "debit|dr?|db|dbit|out|outgoing|withdrawal|sen[td]|-|af"
RECEIVES = "credit|cr?|crdt|in|incoming|deposit|received?|[+]|bij"


@dataclass(frozen=True)
class StatementLayout:
    """One bank's or tool's export. It is recognised if it has each header in `columns`."""

    name: str
    columns: Mapping[str, str]
    """Headers by what they hold. `payer` is the other party of a receipt, if that is apart."""
    optional: Mapping[str, str] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The usual name of a column that is read as in any file of transfers."""
    unused: tuple[str, ...] = ()
    """Columns that only look as if they mattered."""
    unit: str = ""
    owner_in_title: str = (
        r"(?im)^[\"#\s]*(?:(?:account|acct)\.?(?: (?:number|no\.?|id))?|iban)\"?\s*[:,;\t]"
        r"[\s\",;]*([^\",;\t\r\n]*\d[^\",;\t\r\n]*)"
        r"|^[\"#\s]*(?:(?:account |bank )?statement of(?! account)|account holder\"?\s*[:,;\t])"
        r"[ \t\",;:]*([^\",;\t\r\n]+)"
    )
    labelled_party: str = ""
    """Matches a party that is written with its label. The groups are `label` and `node`."""
    fee: str = ""
    """What stands for the other party of a fee."""


ANY_STATEMENT = StatementLayout("statement", {})
_LAYOUTS = (
    StatementLayout(
        "WalletExplorer",
        {
            "payer": "received from",
            "credit": "received amount",
            "debit": "sent amount",
            "counterparty": "sent to",
        },
        {"running_balance": "balance"},
        unit="BTC",
        owner_in_title=r"#Wallet [^\n]*?\b([0-9a-f]{16})\b",
        labelled_party=r"^(?<label>.*) \((?<node>[0-9a-f]{16})\)$",
        fee="(fee)",
    ),
    StatementLayout(
        "ING Netherlands",
        {
            "owner": "Rekening",
            "counterparty": "Tegenrekening",
            "counterparty_name": "Naam / Omschrijving",
            "direction": "Af Bij",
            "amount": "Bedrag (EUR)",
        },
        {"running_balance": "Saldo na mutatie"},
    ),
    StatementLayout(
        "Rabobank",
        {
            "owner": "IBAN/BBAN",
            "counterparty": "Tegenrekening IBAN/BBAN",
            "counterparty_name": "Naam tegenpartij",
            "amount": "Bedrag",
            "running_balance": "Saldo na trn",
        },
        renamed={"Munt": "Currency"},
    ),
    StatementLayout(
        "Sparkasse",
        {"counterparty_name": "Beguenstigter/Zahlungspflichtiger", "amount": "Betrag"},
        {"owner": "Auftragskonto", "counterparty": "Kontonummer/IBAN"},
    ),
    StatementLayout(
        "N26",
        {"counterparty": "Partner Iban", "counterparty_name": "Partner Name"},
        unused=("Original Amount", "Original Currency", "Exchange Rate"),
    ),
)


def one_sided(payer: str, payee: str) -> StatementLayout:
    """A statement that has a column for each party and leaves the owner's blank, as Wise's does."""
    columns = {"payer": payer, "counterparty": payee}
    return StatementLayout(ANY_STATEMENT.name, columns, unused=("Exchange From", "Exchange To"))


def statement_layout(header: Sequence[str]) -> StatementLayout:
    found = set(map(squeeze, header))
    fitting = (each for each in _LAYOUTS if found.issuperset(map(squeeze, each.columns.values())))
    return next(fitting, ANY_STATEMENT)
