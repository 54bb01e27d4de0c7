"""What Streamer writes in order to read it again: checkpoints and journals."""
