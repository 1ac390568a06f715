"""Questions about finished runs: explain, diff and verify."""
