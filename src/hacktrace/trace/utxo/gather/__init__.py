"""Collecting the evidence: the transactions, clusters and labels that a trace reaches."""
