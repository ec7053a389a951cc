"""Amounts and their times as table columns."""

import polars as pl

from hacktrace.money.unit import Unit

TIME = pl.Datetime("us", "UTC")
MAX_SPAN_DAYS = 50 * 366


def as_decimal(amount: pl.Expr, unit: Unit) -> pl.Expr:
    """Integer amounts as exact decimals in their unit."""
    step = pl.lit(unit.decimal(1), pl.Decimal(38, unit.decimals))
    return amount.cast(pl.Decimal(38, 0)) * step
