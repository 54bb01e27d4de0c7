"""Arranges results as tables, curves and figures, for `Results`, the result files and the views."""
