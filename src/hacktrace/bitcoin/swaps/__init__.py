"""Swaps and bridges, as a transaction's own outputs claim them."""

from hacktrace.bitcoin.swaps.decode import swap_in
from hacktrace.bitcoin.swaps.model import UNKNOWN, Swap, VaultMemo
from hacktrace.bitcoin.swaps.thorchain import vault_memo_in

__all__ = ["UNKNOWN", "Swap", "VaultMemo", "swap_in", "vault_memo_in"]
