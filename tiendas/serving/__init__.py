"""What the console and the HTTP API share. It needs the extra `web`."""
