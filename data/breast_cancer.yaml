# The recommended steps: drop what is useless, let `auto` choose, and score the result on held-out rows.
input: breast_cancer.csv
output: ../runs/breast_cancer
target: diagnosis
steps:
  - {method: variance}
  - {method: duplicates}
  - {method: auto}
evaluate: {model: auto}
report: true
