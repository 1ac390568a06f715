# `auto` with a fixed number of columns.
input: breast_cancer.csv
output: ../runs/auto
target: diagnosis
steps:
  - {method: auto, k: 5, effort: fast}
report: true
