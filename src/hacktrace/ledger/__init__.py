"""Where a trace gets its answers: the local index, or an Esplora server."""
