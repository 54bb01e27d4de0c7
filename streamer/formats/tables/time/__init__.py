"""Finds a table's time column, and reads it as seconds."""
