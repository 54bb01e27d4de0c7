"""The default forecaster's members, and their searches."""
