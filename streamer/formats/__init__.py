"""Bytes and files, to and from samples and results."""
