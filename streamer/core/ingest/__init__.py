"""Turns samples into rows that models may learn from, and reports their faults."""
