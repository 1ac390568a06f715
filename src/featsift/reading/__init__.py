"""Files and Python tables in, typed columns out."""
