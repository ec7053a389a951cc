"""Follow stolen bitcoin, name the deposits to freeze, and compare cash-out behaviour."""
