"""Units, assets and prices. Amounts are exact integers."""
