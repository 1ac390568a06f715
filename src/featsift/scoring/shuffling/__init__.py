"""What shuffling a column costs a fitted model, with shortcuts for forests and for boosted trees."""
