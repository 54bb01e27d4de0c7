"""The state folder: checkpoints and journals, written off the sample path."""
