"""The money-flow graph: routes from the theft, folded and laid out small enough to read."""
