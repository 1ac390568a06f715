# Replace 13 measurements by the 2 directions that best part 3 cultivars.
input: wine.csv
output: ../runs/reduction
target: cultivar
steps:
  - {method: lda, components: 2}
report: true
