"""The background job that designs a network."""
