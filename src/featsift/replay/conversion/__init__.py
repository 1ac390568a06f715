"""How a column's stored values become the values that a run used: the record, and the code that carries it out."""
