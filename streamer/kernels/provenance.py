"""Where a value in the history came from."""

MEASURED = 0
FILLED = 1  # with a forecast, or by interpolation; its row is not intact
STANDING = 2  # the last value of a dead or slow sensor, which leaves its row intact
TORN = 3  # measured, but the next row does not follow on from it
