"""What every estimator shares: its fitted state, and the path from a target to a result."""
