"""What became of a swap, according to a Midgard server of THORChain or Maya."""

from hacktrace.ledger.midgard.client import Midgard
from hacktrace.ledger.midgard.outcome import Payout, SwapOutcome

__all__ = ["Midgard", "Payout", "SwapOutcome"]
