"""Handing a case to other tools."""
