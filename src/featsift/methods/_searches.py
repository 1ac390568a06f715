from featsift.methods.trees import ExtraTrees, Gbdt, RandomForest

Searches = RandomForest | ExtraTrees | Gbdt
