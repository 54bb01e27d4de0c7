"""The long-running process that reads samples from sockets and publishes forecasts."""
