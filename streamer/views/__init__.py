"""Ways to see results: a terminal view, a dashboard, a report and a figure. Imports no numba."""
