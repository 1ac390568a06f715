# Stability selection says how sure it is. Its bound on false picks fails if an earlier step chose by the target.
input: breast_cancer.csv
output: ../runs/error_control
target: diagnosis
steps:
  - {method: correlation, threshold: 0.9}
  - {method: stability}
