"""The Bitcoin vaults of THORChain or Maya, from a node's answer to `vaults/asgard`."""

from datetime import UTC, datetime

import msgspec
import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels.claims import Claims


class _Address(msgspec.Struct):
    chain: str
    address: str


class _Vault(msgspec.Struct):
    addresses: list[_Address] | None = None


def read_vaults(content: bytes, protocol: str, source: str, origin: str) -> Claims:
    try:
        vaults = msgspec.json.decode(content, type=list[_Vault])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"The answer is not a list of {protocol}'s vaults: {error}.") from None
    found = [a.address for vault in vaults for a in vault.addresses or () if a.chain == "BTC"]
    return Claims.of(
        pl.DataFrame({"subject": found}, {"subject": pl.String}),
        label=f"{protocol} vault",
        actor=protocol,
        category="defi_dex",
        source=source,
        date=f"{datetime.now(UTC):%Y-%m-%d}",
        confidence="service_api",
        network="BTC",
        defines_cluster=False,
        origin=origin,
    )
