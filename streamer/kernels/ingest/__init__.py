"""From raw samples to rows: their order, their times and their values."""
