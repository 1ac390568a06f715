"""Opening a run's input, wherever it is, and knowing that it has not changed."""
