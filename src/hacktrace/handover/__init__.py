"""Handing a case to others: freeze requests and exports."""
