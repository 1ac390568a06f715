"""Rules for the table, columns that cannot be features, and warnings about the data."""
