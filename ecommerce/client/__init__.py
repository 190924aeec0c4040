"""The clients for programs, and the thread that drives their rules."""
