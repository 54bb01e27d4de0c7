"""Reads delimited text: its layout, its header and its rows."""
