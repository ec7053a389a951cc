"""Figures, the HTML report and freeze requests. They show results, and change none."""
