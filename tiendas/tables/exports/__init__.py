"""One table for each export that a platform writes, and one for a plain file of each kind."""
