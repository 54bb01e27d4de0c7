"""`Stream` and its stages. Nothing here touches a socket, file, clock or thread."""
