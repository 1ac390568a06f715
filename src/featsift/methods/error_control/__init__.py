"""Methods that limit how many false columns are kept."""
