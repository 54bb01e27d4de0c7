"""Every numba function. Paper symbols live here; words live everywhere else."""
