# The whole chain: load, validate, filter, select with an embedded model, reduce, then score it and report.
input: breast_cancer.csv
output: ../runs/breast_cancer
target: diagnosis
validation:
  columns:
    diagnosis: {nullable: false, allowed: [benign, malignant]}
    mean radius: {min: 0}
steps:
  - {method: variance}
  - {method: correlation, threshold: 0.95}
  - {method: logistic}
  - {method: pca, components: 0.99, standardize: true}
evaluate: true
report: true
