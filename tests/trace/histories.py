"""A victim's wallet on a small chain, and its history as each tool exports it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from tests.trace.chains import BTC, FEE, REST, Chain, address, script


@dataclass(frozen=True)
class Entry:
    txid: str
    change: int
    """Of the wallet's balance, with the fee."""
    time: datetime
    paid: tuple[tuple[str, int], ...]

    @property
    def out(self):
        return self.change < 0

    @property
    def when(self):
        return f"{self.time:%Y-%m-%d %H:%M:%S}"


class Wallet:
    """It gets 10 BTC from a payer who keeps 90. Owners whose names start with "victim" are its."""

    def __init__(self):
        self.chain = Chain()
        self.coin, _ = self.chain.fund(("victim", 10 * BTC), ("payer", 90 * BTC))
        self._own = {script("victim"), *(script(f"victim {n}") for n in range(9))}

    def pay(self, *payments, change="victim 1"):
        """The change comes first, and is the wallet's next coin."""
        self.coin, *paid = self.chain.spend([self.coin], (change, REST), *payments)
        return paid[0] if len(paid) == 1 else paid

    def entries(self):
        for each in self.chain.transactions:
            spent, got = (
                sum(coin.value for coin in side if coin.script in self._own)
                for side in (each.inputs, each.outputs)
            )
            paid = [o for o in each.outputs if (o.script in self._own) != bool(spent)]
            time = datetime.fromtimestamp(each.block.time, UTC)
            if spent or got:
                shown = tuple((address(o.script), o.value) for o in paid)
                yield Entry(each.txid, got - spent, time, shown)

    def export(self, tool, folder):
        path = folder / ("history.json" if "JSON" in tool else "history.csv")
        path.write_text(EXPORTS[tool]([*self.entries()]))
        return path

    def esplora(self, owner="victim"):
        def coin(each):
            return {"scriptpubkey_address": address(each.script), "value": each.value}

        return json.dumps(
            [
                {
                    "txid": each.txid,
                    "vin": [{"prevout": coin(spent)} for spent in each.inputs],
                    "vout": [coin(output) for output in each.outputs],
                    "status": {"confirmed": True, "block_time": each.block.time},
                }
                for each in reversed(self.chain.transactions)
                if script(owner) in {side.script for side in (*each.inputs, *each.outputs)}
            ]
        )


def btc(satoshis):
    return f"{Decimal(satoshis).scaleb(-8):f}".rstrip("0")


def table(header, row):
    return lambda entries: "\n".join([header, *map(row, entries)]) + "\n"


def _electrum_record(e):
    return {"txid": e.txid, "bc_value": btc(e.change), "fee_sat": FEE, "date": e.when[:-3]}


def _trezor_rows(e):
    start = f"{e.time.timestamp():.0f};1/2/2023;1:00:00 AM GMT+1;{'SENT' if e.out else 'RECV'}"
    start = start if e.paid else start.replace("SENT", "SELF")
    return "\n".join(
        f"{start};{e.txid};{'' if at else btc(FEE)};{'' if at else 'BTC'};{to};;{btc(value)};BTC;9;"
        for at, (to, value) in enumerate(e.paid or [("", FEE)])
    )


EXPORTS = {
    "Electrum 4.5": table(
        "transaction_hash,label,confirmations,value,fiat_value,fee,fiat_fee,timestamp",
        lambda e: f"{e.txid},,2,{btc(e.change)},,{btc(FEE) * e.out},,{e.when}",
    ),
    "Electrum 4.6": table(
        "oc_transaction_hash,ln_payment_hash,label,confirmations,amount_chain_bc,"
        "amount_lightning_bc,fiat_value,network_fee_satoshi,fiat_fee,timestamp",
        lambda e: f"{e.txid},,,2,{btc(e.change)},0.,,{FEE * e.out},,{e.when}",
    ),
    "Electrum JSON": lambda entries: json.dumps([*map(_electrum_record, entries)], indent=4),
    "Electrum JSON by txid": lambda entries: json.dumps(
        {e.txid: _electrum_record(e) for e in entries}, indent=4
    ),
    "Sparrow in satoshis": table(
        "Date (UTC),Label,Value,Balance,Fee,Value (USD),Txid",
        lambda e: f"{e.when},,{e.change},0,{str(FEE) * e.out},{e.change / 3000:.2f},{e.txid}",
    ),
    "Sparrow with decimal commas": table(
        "Date (UTC),Label,Value (BTC),Balance (BTC),Fee (BTC),Txid",
        lambda e: f'{e.when},,"{e.change / BTC:.8f}",0,"{btc(FEE)}",{e.txid}'.replace(".", ","),
    ),
    "Ledger Live": table(
        "Operation Date,Status,Currency Ticker,Operation Type,Operation Amount,Operation Fees,"
        "Operation Hash,Account Name,Account xpub,Countervalue Ticker\n"
        f"2023-01-01T00:00:00.000Z,Confirmed,LTC,OUT,5,0.1,{'ab' * 32},Litecoin,Ltub,USD\n"
        f"2023-01-01T00:00:00.000Z,Confirmed,ETH,DELEGATE,5,0.1,0x{'ab' * 32},Ether,0x1,USD",
        lambda e: (
            f"{e.time:%Y-%m-%dT%H:%M:%S}.000Z,Confirmed,BTC,{'OUT' if e.out else 'IN'},"
            f"{btc(abs(e.change))},{btc(FEE)},{e.txid},Bitcoin 1,xpub,USD"
        ),
    ),
    "Trezor Suite": table(
        "Timestamp;Date;Time;Type;Transaction ID;Fee;Fee unit;Address;Label;Amount;Amount unit;"
        "Fiat (USD);Other",
        _trezor_rows,
    ),
    "signed amounts under unknown headers": table(
        "Zeit,Kennung,Betrag,Fee", lambda e: f"{e.when},{e.txid},{btc(e.change)},{btc(FEE)}"
    ),
    "a direction, and amounts without the fee": table(
        "date,what,hash,amount",
        lambda e: (
            f"{e.when},{'Sent' if e.out else 'Received'},{e.txid},{sum(v for _, v in e.paid)} sats"
        ),
    ),
    "two columns of amounts": table(
        "date,received amount,sent amount,fee,transaction",
        lambda e: (
            f"{e.when},{btc(e.change) * (not e.out)},{btc(-e.change) * e.out},{btc(FEE)},{e.txid}"
        ),
    ),
}
