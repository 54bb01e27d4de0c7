"""The long-running host: sockets in, streams, sockets out."""
