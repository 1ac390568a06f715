# A wrapper searches sets of columns by how well a model does with them.
input: diabetes.csv
output: ../runs/wrappers
target: progression
steps:
  - {method: forward, floating: true, rule: best}
evaluate: true
report: true
