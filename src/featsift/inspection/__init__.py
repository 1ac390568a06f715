"""Questions about finished runs: explain, diff and a summary."""
