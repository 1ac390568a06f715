input: patients.csv
output: output
target: progression
columns: {ids: [patient], time: seen, keep: [cost]}
steps:
  - {method: calendar}
  - {method: pearson, k: 5}
  - {method: pca, components: 3, standardize: true}
evaluate: true
