"""Streamer's own messages: samples in, and results out."""
