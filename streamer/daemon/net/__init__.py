"""The sockets that the daemon binds, and what it sends on them."""
