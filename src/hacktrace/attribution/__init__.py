"""Many thefts: distances, communities, grouping, and scoring against a library."""
