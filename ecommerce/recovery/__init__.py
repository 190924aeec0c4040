"""After a disk forgets: what a journal and the stores teach each other. No I/O."""
