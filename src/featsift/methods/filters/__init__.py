"""Methods that score columns without fitting a model."""
