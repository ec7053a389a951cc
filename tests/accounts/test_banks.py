"""Statements in the layouts of banks, written here from their public headers."""

import pytest

from hacktrace import InputError, verify_case
from tests.accounts.test_statements import read, trace
from tests.tables.rows import notices_of, rows_of

PAID = [("Ann", "Bo", "3000"), ("Bo", "Max", "2000")]
REVOLUT = """Type,Product,Started Date,Completed Date,Description,Amount,Fee,Currency,State,Balance
TRANSFER,Current,2024-03-05,2024-03-05,Payment from Ann,3000.00,0.00,EUR,COMPLETED,3100.00
TRANSFER,Current,2024-03-05,2024-03-05,To Max,-2000.00,1.50,EUR,COMPLETED,1098.50
TRANSFER,Current,2024-03-07,,To Cy,-5.00,0.00,EUR,PENDING,
"""
BANKS = {
    "Sparkasse": """Auftragskonto;Buchungstag;Valutadatum;Buchungstext;\
Beguenstigter/Zahlungspflichtiger;Kontonummer/IBAN;Betrag;Waehrung;Info
DE02;15.03.24;15.03.24;GUTSCHRIFT;Ann;;3.000,00;EUR;Umsatz gebucht
DE02;16.03.24;16.03.24;UEBERWEISUNG;Max;;-2.000,00;EUR;Umsatz gebucht
DE02;17.03.24;17.03.24;UEBERWEISUNG;Cy;;-5,00;EUR;Umsatz vorgemerkt
""",
    "Wise": """TransferWise ID,Date,Amount,Currency,Description,Running Balance,Exchange From,\
Exchange To,Payer Name,Payee Name,Payee Account Number,Merchant,Total fees
TRANSFER-1,15-03-2024,3000.00,EUR,Received money,3000.00,,,Ann,,,,0.00
CARD-2,16-03-2024,-2000.00,EUR,Card transaction,1000.00,EUR,USD,,,,Max,4.00
""",
    "PayPal": "Date,Name,Gross\n2024-03-05,Ann,3000\n2024-03-06,Max,-2000\n",
}


def payments(subnetwork):
    return sorted(row[1:] for row in rows_of(subnetwork))


@pytest.mark.parametrize("bank", BANKS)
def test_a_banks_statement_needs_only_its_owner(files, bank):
    assert payments(read(files(bo=BANKS[bank]), statement_of="Bo")) == PAID


def test_a_fee_that_explains_the_balance_is_paid(files):
    subnetwork = read(files(bo=REVOLUT), statement_of="Bo")
    assert payments(subnetwork) == sorted([*PAID, ("Bo", "", "1.5")])
    assert not {"balance_does_not_add_up", "statements_have_a_gap"} & notices_of(subnetwork).keys()
    trace(["bo.csv"], "Ann:Bo", "case", statement_of="Bo")
    assert verify_case("case").verified


def test_an_error_lists_the_files_own_headers(files):
    with pytest.raises(InputError, match="'Description', 'Amount', 'Fee'"):
        read(files(bo=REVOLUT.replace("Completed Date", "Ended")), statement_of="Bo")


def test_the_other_partys_iban_is_not_the_owner(files):
    paths = files(
        bo="Date,Payee,IBAN,Amount,Currency\n2024-03-05,Ann,DE11,3000,EUR\n"
        "2024-03-06,Max,DE22,-2000,EUR\n2024-03-07,Max,DE33,-500,EUR\n"
    )
    assert payments(read(paths, statement_of="Bo")) == [*PAID, ("Bo", "Max", "500")]
    with pytest.raises(InputError, match="either party's account"):
        read(paths)


def test_an_owner_for_a_file_that_is_not_there_is_reported(files):
    subnetwork = read(files(bo=BANKS["PayPal"]), statement_of=["Bo", "b.csv=Al"])
    assert notices_of(subnetwork)["statement_of_unused"] == {"file": "b.csv"}


def test_each_choice_of_a_column_applies_where_its_header_is(files, run):
    paths = files(
        a="Fecha,Account,Quien,Amount\n2024-03-05,Ann,Bo,-3000\n",
        b="Date,Account,Who,Montant\n2024-03-05,Bo,Ann,3000\n2024-03-06,Bo,Max,-2000\n",
    )
    choices = "time=Fecha", "counterparty=Quien", "counterparty=Who", "amount=Montant"
    command = ["import", *paths, "--dry-run", "--json", *(f"--column={c}" for c in choices)]
    found = run(*command).json
    assert (found["stolen"], found["transfers"]) == (3000, 2)
    assert "txid=Nothing" in run(*command, "--column=txid=Nothing").err


@pytest.mark.parametrize(("side", "amount"), [("payer", "3015"), ("payee", "3000")])
def test_one_side_of_a_disagreement_counts(files, side, amount):
    paths = files(
        ann="Date,Account,Counterparty,Amount,Balance\n2024-03-04,Ann,Bo,-3015.00,0\n",
        bo="Date,Account,Counterparty,Amount,Balance\n2024-03-05,Bo,Ann,3000.00,13000.00\n"
        "2024-03-06,Bo,Max,-2000.00,11000.00\n",
    )
    subnetwork = read(paths, unmatched=side)
    assert payments(subnetwork) == [("Ann", "Bo", amount), PAID[1]]
    assert notices_of(subnetwork)["unmatched_left_out"] == {"count": 1, "side": side}
    assert trace(paths, "Ann:Bo", "case", unmatched=side).stolen == int(amount) * 100
    assert verify_case("case").verified
