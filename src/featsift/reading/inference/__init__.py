"""Working out a text file's dialect, header and column types."""
