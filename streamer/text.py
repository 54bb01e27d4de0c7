"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot drive a terminal or forge a log line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
