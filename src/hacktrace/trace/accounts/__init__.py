"""Tracing through accounts, such as a bank's, where money pools instead of staying in coins."""
