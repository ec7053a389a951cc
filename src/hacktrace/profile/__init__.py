"""One theft: the replay, ρ, the daily series, the features and the leads."""
