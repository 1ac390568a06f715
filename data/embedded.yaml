# Embedded methods read the selection off a fitted model.
input: diabetes.csv
output: ../runs/embedded
target: progression
steps:
  - {method: elastic_net, rule: best}
  - {method: permutation, k: 4}
