"""Runs the members, and combines their forecasts."""
