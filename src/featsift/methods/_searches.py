from featsift.methods.boruta import Boruta
from featsift.methods.permutation import Permutation
from featsift.methods.trees import ExtraTrees, Gbdt, RandomForest
from featsift.methods.wrappers.rfe import Rfe
from featsift.methods.wrappers.stepwise import Backward, Forward

Searches = Forward | Backward | Rfe | RandomForest | ExtraTrees | Gbdt | Permutation | Boruta
