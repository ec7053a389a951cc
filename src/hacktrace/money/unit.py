"""What a subnetwork's integer amounts count."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Unit:
    """Amounts are integers that count 10^-decimals of `name`, which is empty if unknown."""

    name: str
    decimals: int

    def decimal(self, amount: int) -> Decimal:
        """The exact value, whatever its size: 150 in `Unit("USD", 2)` is 1.50."""
        return Decimal(f"{amount}e-{self.decimals}")

    def format(self, amount: int) -> str:
        """The exact value for people to read, such as `1,250.50 USD`."""
        return f"{self.decimal(amount):,f} {self.name}".rstrip()


BITCOIN = Unit("BTC", 8)
