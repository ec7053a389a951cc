"""Figures, the HTML report and freeze requests. Nothing is computed here."""
