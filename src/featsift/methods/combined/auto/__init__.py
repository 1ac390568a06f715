"""`auto`: narrow the columns down with a blend of two models, then keep those that help on held-out rows."""
