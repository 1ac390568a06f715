"""All that a downstream job needs to repeat a selection on new data."""
