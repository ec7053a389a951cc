"""Seeded thefts and chains with known answers."""
