"""From files of transfers to a subnetwork."""
