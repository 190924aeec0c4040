"""Messages and their codec. No I/O."""
