"""Putting the engine's fates into words: each output's class, reason, service and label."""
