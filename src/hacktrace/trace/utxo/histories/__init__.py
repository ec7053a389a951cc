"""A wallet's or an address's history as seeds: which outputs left the victim."""
