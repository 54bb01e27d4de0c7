"""What an operator sees of the daemon: control, events, metrics and the log."""
