"""From YAML and overrides to a checked spec."""
