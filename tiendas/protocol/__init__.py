"""Messages, sealing, fragments and resends. No I/O."""
