"""Each kind of file, turned into rows of text."""
