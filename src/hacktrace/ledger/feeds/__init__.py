"""Sources of blocks that fill the index."""
