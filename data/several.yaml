# One selection that serves two targets.
input: wine.csv
output: ../runs/several
target: [total_phenols, flavanoids]
steps:
  - {method: lasso}
evaluate: true
