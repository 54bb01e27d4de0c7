"""Runs the streams' searches in other processes."""
