# Keep what most of several methods keep.
input: wine.csv
output: ../runs/vote
target: cultivar
steps:
  - method: vote
    methods:
      - {method: anova, k: 6}
      - {method: extra_trees, k: 6}
      - {method: logistic}
