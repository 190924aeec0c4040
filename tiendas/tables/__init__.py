"""Stock and order files, in and out."""
