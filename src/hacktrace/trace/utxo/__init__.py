"""Tracing on a chain of transaction outputs, such as Bitcoin."""
