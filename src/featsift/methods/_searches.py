from featsift.methods.variance import Variance

Searches = Variance
