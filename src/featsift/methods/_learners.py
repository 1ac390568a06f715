from featsift.methods.variance import Variance

Learners = Variance
