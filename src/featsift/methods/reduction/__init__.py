"""Methods that replace the columns by fewer components."""
