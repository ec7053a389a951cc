"""One investigation on disk, and the workflows on it."""
