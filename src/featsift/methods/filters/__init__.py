"""Methods that judge columns without fitting a model."""
