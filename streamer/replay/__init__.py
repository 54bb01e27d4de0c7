"""Runs recordings through a stream, one or many at a time, and scores the forecasts."""
