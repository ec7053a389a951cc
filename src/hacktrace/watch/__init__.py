"""Following cases as the chain grows, and saying what is new."""
