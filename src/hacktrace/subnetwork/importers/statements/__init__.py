"""Statements of single accounts: reading one, and joining several into a ledger."""
