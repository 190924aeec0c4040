"""How people write jobs and flows."""
