"""Methods that combine several others."""
