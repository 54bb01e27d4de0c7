"""The user's mistakes. Any other exception is ours.

A message says what is wrong, what was found, and what to do about it.
"""


class StreamerError(ValueError):
    """A mistake that the user can mend. Commands print it and exit with status 2."""


class SettingsError(StreamerError):
    """A setting is unknown, out of range, or at odds with another."""


class DataError(StreamerError):
    """Samples, a message or a file cannot be read. The stream is left as it was."""
