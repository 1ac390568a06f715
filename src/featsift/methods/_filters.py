from featsift.methods.variance import Variance

Filters = Variance
