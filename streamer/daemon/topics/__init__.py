"""One stream for each topic, and the samples that wait for it."""
