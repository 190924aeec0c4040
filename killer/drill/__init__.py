"""Real processes under load and faults."""
