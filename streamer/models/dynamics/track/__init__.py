"""Follows an identified plant from row to row, and notices when it changes."""
