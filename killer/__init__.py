"""Asesino: cuts and bad links, the fault drill and the simulator."""
