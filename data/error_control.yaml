# These methods say how sure they are.
input: breast_cancer.csv
output: ../runs/error_control
target: diagnosis
steps:
  - {method: correlation, threshold: 0.9}
  - {method: boruta}
  - {method: stability}
