"""`featsift.Selector`: the steps in a notebook or a scikit-learn pipeline."""
