"""Tables so long that nothing is held for each row. The target, weights and groups are read with every batch."""
