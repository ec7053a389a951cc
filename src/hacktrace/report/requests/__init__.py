"""Draft freeze requests and the watch list."""
