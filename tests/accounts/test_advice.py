"""Each refusal about ledgers, statements and merging names a cure, and the cure works."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import pytest

VICTIM = "Date,Account,Counterparty,Amount\n2024-03-01,V,M,-100\n2024-03-30,V,Shop,-1\n"
HEAD = "Date,Account,Counterparty,Amount\n"
MULE = HEAD + "2024-03-01,M,V,100\n2024-03-02,M,X,-60\n"
LEDGER = "id,time,from,to,amount\nt,2024-03-01 10:00:07,V,M,100\nu,2024-03-02 11:30:09,M,X,60\n"
NO_IDS = re.sub(r"(?m)^\w+,", "", LEDGER)
IN_EUROS = LEDGER.replace("amount", "amount (EUR)")


@dataclass
class Refusal:
    """V is robbed of 100 by M, who sends 60 to the exchange X."""

    files: dict[str, str]
    advice: str
    """What the message must say. Unless there is an `edit`, it is added to the command."""
    edit: tuple[str, str, str] | None = None
    """In a file, this text becomes that."""
    given: str = ""
    filled: dict[str, str] = field(default_factory=dict)
    """What stands for HEADER or NAME."""
    value: str = ""
    """For an option that the message names without one."""


def statement(header, receipt, payment):
    return f"Date,Account,{header}\n2024-03-01,M,{receipt}\n2024-03-02,M,{payment}\n"


REFUSALS = {
    "no owner": Refusal(
        {"m": MULE.replace("Account,", "").replace(",M,", ",")},
        '--statement-of "m.csv=NAME"',
        filled={"NAME": "M"},
    ),
    "one owner for two files": Refusal(
        {"v": VICTIM, "m": MULE},
        '--statement-of "v.csv=NAME"',
        given="--statement-of M",
        filled={"NAME": "V"},
    ),
    "two owners for one file": Refusal(
        {"m": MULE},
        '--statement-of "m.csv=NAME"',
        given="--statement-of V --statement-of M",
        filled={"NAME": "M"},
    ),
    "whose account": Refusal(
        {"m": MULE, "n": HEAD + "2024-01-01,P,Q,1\n2024-01-01,R,S,-1\n"},
        '--column "owner=Account"',
    ),
    "no counterparties": Refusal(
        {"m": statement("Description,Amount,Who", "Card,100,V", "Card,-60,X")},
        '--column "counterparty=HEADER"',
        filled={"HEADER": "Who"},
    ),
    "names as descriptions": Refusal(
        {"m": statement("Description,Debit,Credit", "V,,100", "X,60,")},
        '--column "counterparty=Description"',
    ),
    "one description without a name": Refusal(
        {"m": statement("Description,Amount", "Payment from V,100", "Card X,-60")},
        "'Transfer to NAME'",
        ("m", "Card X", "Transfer to X"),
    ),
    "a description against its sign": Refusal(
        {"m": statement("Description,Amount", "Payment to V,100", "Payment to X,-60")},
        "Correct it",
        ("m", "to V", "from V"),
    ),
    "no amount": Refusal(
        {"m": statement("Counterparty,Montant", "V,100", "X,-60")},
        '--column "amount=HEADER"',
        filled={"HEADER": "Montant"},
    ),
    "only receipts": Refusal(
        {"m": MULE, "x": HEAD + "2024-03-02,X,M,60\n"}, '--column "credit=Amount"'
    ),
    "only payments": Refusal(
        {"v": HEAD + "2024-03-01,V,M,100\n", "m": HEAD + "2024-03-02,M,X,60\n"},
        '--column "debit=Amount"',
    ),
    "an unknown column of directions": Refusal(
        {"m": statement("Counterparty,Amount,Way,Balance", "V,100,in,100", "X,60,out,40")},
        '--column "direction=HEADER"',
        filled={"HEADER": "Way"},
    ),
    "an unknown direction": Refusal(
        {"m": statement("Counterparty,Amount,Direction", "V,100,in", "X,60,uit")},
        "Write 'in' or 'out'",
        ("m", "uit", "out"),
    ),
    "a sign against its direction": Refusal(
        {"m": statement("Counterparty,Amount,Direction", "V,100,out", "X,-60,out")},
        "Correct one of them",
        ("m", "100,out", "100,in"),
    ),
    "a negative credit": Refusal(
        {"m": statement("Counterparty,Debit,Credit", "V,,100", "X,,-60")},
        "move it to 'Debit'",
        ("m", ",,-60", ",60,"),
    ),
    "both in one row": Refusal(
        {"m": statement("Counterparty,Debit,Credit", "V,1,100", "X,60,")},
        "a row of its own",
        ("m", "V,1,100", "V,,100\n2024-03-03,M,Y,1,"),
    ),
    "a payee with two names": Refusal(
        {"v": VICTIM, "m": MULE.replace(",M,", ",Mr M,")}, '--statement-of "m.csv=M"'
    ),
    "a payer with two names": Refusal(
        {"v": VICTIM.replace(",V,", ",Ms V,"), "m": MULE}, '--statement-of "v.csv=V"'
    ),
    "a payment on two dates": Refusal(
        {"v": VICTIM, "m": MULE.replace("03-0", "03-1")},
        "--unmatched payee",
    ),
    "a payment less a fee": Refusal(
        {"v": VICTIM.replace("-100", "-115"), "m": MULE}, "--unmatched payee"
    ),
    "two payments credited as one": Refusal(
        {"v": VICTIM.replace("-100", "-30\n2024-03-02,V,M,-70"), "m": MULE}, "--unmatched payer"
    ),
    "one payment credited as two": Refusal(
        {"v": VICTIM, "m": MULE.replace("V,100", "V,30\n2024-03-01,M,V,70")}, "--unmatched payee"
    ),
    "two payments, each in one statement": Refusal(
        {"v": VICTIM.replace("-100", "-30"), "m": MULE.replace("100", "70")}, "--unmatched both"
    ),
    "an owner for a file of several accounts": Refusal(
        {"m": "Date,Payee,IBAN,Amount\n2024-03-01,V,M,100\n2024-03-02,X,N,-60\n"},
        "--ignore-column IBAN",
        given="--statement-of M",
    ),
    "a description beside directions": Refusal(
        {"m": statement("Details,Description,Amount", "CREDIT,V,100", "DEBIT,X,-60")},
        '--column "counterparty=Description"',
    ),
    "one id on two dates": Refusal(
        {"a": LEDGER, "b": LEDGER.replace("03-01", "01-03")},
        "give them the same date",
        ("b", "01-03", "03-01"),
    ),
    "one id with two amounts": Refusal(
        {"a": LEDGER, "b": LEDGER.replace(",100", ",103")},
        "give them the same amount",
        ("b", "103", "100"),
    ),
    "a rounded copy without ids": Refusal(
        {"a": NO_IDS, "b": NO_IDS.replace(",100", ",100.2")},
        "give them the same amount",
        ("b", "100.2", "100"),
    ),
    "a copy in local time": Refusal(
        {"a": NO_IDS, "b": NO_IDS.replace(" 10:", " 12:").replace(" 11:", " 13:")},
        "add the offset from UTC",
        ("b", r"(:\d\d),", r"\1+02:00,"),
    ),
    "a copy with local dates": Refusal(
        {
            "a": NO_IDS.replace("10:00:07", "01:00:07"),
            "b": "time,from,to,amount\n2024-02-29,V,M,100\n2024-03-02,M,X,60\n",
        },
        "give them the same date",
        ("b", "02-29", "03-01"),
    ),
    "a clock time on a day without any": Refusal(
        {"m": MULE}, "--since 2024-03-01", given="--since '2024-03-01 09:00'"
    ),
    "a statement with no unit": Refusal(
        {"v": VICTIM.replace("Amount", "Amount (EUR)"), "m": MULE}, "--unit", value="EUR"
    ),
    "a column that no file has": Refusal(
        {"m": MULE},
        "Write the header as the file does",
        ("m", "Counterparty", "Who"),
        given="--column counterparty=Who",
    ),
    "one bank's column among others": Refusal(
        {"v": VICTIM, "m": MULE.replace("Counterparty,Amount", "Description,Amount"), "a": LEDGER},
        '--column "counterparty=Description"',
    ),
    "a spreadsheet's error": Refusal(
        {"m": MULE.replace("-60", "#DIV/0!").replace("100", "+100")},
        "is not an amount",
        ("m", "#DIV/0!", "-60"),
    ),
    "balances of other accounts": Refusal(
        {"a": LEDGER, "balances": "account,key,balance\nMule,M,0\n"},
        '--column "account=HEADER"',
        filled={"HEADER": "key"},
    ),
    "balances of an unknown scale": Refusal(
        {"a": LEDGER, "balances": "account,balance\nV,100\n"},
        "with a decimal point",
        ("balances", "100", "1.0"),
        given="--decimals 2",
    ),
    "two balances": Refusal(
        {"a": LEDGER, "balances": "account,balance\nM,0\nM,40\n"},
        "Keep only the one before the first transfer",
        ("balances", "M,40", ""),
    ),
    "balances in another currency": Refusal(
        {"a": IN_EUROS, "balances": "account,balance (USD)\nM,0\n"},
        "Give the opening balances in EUR",
        ("balances", "USD", "EUR"),
    ),
}


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_following_the_advice_gives_the_right_result(files, run, refusal):
    command = ["trace", "V:M", "--services", "X", "--out", "case", "--json"]
    for path in files(**refusal.files):
        command += ["--opening-balances" if path == "balances.csv" else "--ledger", path]
    command += shlex.split(refusal.given)
    refused = run(*command)
    assert refused.status == 1
    assert refusal.advice in " ".join(refused.err.split())
    if refusal.edit:
        name, old, new = refusal.edit
        path = Path(f"{name}.csv")
        path.write_text(re.sub(old, new, path.read_text()))
    else:
        advice = re.sub("HEADER|NAME", lambda found: refusal.filled[found[0]], refusal.advice)
        command += shlex.split(f"{advice} {refusal.value}")
    result = run(*command).json
    assert result["balance"]["services"] * 10 == result["stolen"] * 6
    assert result["stolen"] == 10_000 or "--decimals" in command
