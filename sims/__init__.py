"""Simulated plants, and the process that publishes them."""
