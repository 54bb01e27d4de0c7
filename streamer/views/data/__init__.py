"""What the views draw: recent samples and forecasts, by topic."""
