"""Recovers g(x)u when the user supplies f."""
