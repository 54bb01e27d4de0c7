"""Reads a table's cells as numbers."""
