"""Where a trace gets its answers: the local index, an Esplora server, or a node."""
