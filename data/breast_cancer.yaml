# The main job: filter, select with a sparse model, reduce, and score the whole on held-out rows.
input: breast_cancer.csv
output: ../runs/breast_cancer
target: diagnosis
steps:
  - {method: variance}
  - {method: correlation, threshold: 0.95}
  - {method: logistic}
  - {method: pca, components: 0.95, standardize: true}
evaluate: true
report: true
