"""What a method is given: the rows, the target, the folds and their statistics."""
