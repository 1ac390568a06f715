"""`auto`: race the families of methods, and keep what the winner picks."""
