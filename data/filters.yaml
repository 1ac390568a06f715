# Filters judge columns without fitting a model.
input: breast_cancer.csv
output: ../runs/filters
target: diagnosis
validation:
  min_rows: 100
  columns:
    mean radius: {type: number, nullable: false, min: 0}
    diagnosis: {allowed: [benign, malignant]}
steps:
  - {method: missing}
  - {method: variance}
  - {method: duplicates}
  - {method: correlation, measure: spearman, threshold: 0.97}
  - {method: mutual_info, fraction: 0.75}
  - {method: mrmr, k: 6}
