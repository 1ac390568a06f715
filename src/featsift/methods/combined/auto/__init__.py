"""`auto`: narrow the columns down with a blend of two models, then drop noise and what is shown not to help."""
