"""The transports from which samples arrive."""
