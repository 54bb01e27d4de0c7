"""Tells spikes, excursions, level shifts and wraps from real moves of a signal."""
