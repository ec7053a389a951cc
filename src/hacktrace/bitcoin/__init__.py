"""Pure decoding: networks, scripts, addresses, blocks and CoinJoin shapes."""
