input: patients.csv
output: output
target: progression
columns: {ids: [patient]}
steps:
  - {method: variance}
  - {method: correlation, threshold: 0.85}
  - {method: lasso, alpha: 2}
  - {method: pca, components: 5, standardize: true}
  - {method: autoencoder, components: 3}
  - {method: pearson, k: 2}
evaluate: true
