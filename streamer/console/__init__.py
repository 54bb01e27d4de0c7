"""What the commands share: flags, printing, progress bars and start-up."""
