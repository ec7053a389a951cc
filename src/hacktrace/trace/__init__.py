"""From a theft's outputs to the places where the coins stopped."""
