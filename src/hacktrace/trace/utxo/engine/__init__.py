"""One walk in chain order that carries every policy and both bounds. It knows only numbers."""
