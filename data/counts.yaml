# Counts take a Poisson loss. Where rows cover different periods, name the period in columns.exposure.
input: doctor_visits.csv
output: ../runs/counts
target: visits
task: count
steps:
  - {method: auto}
evaluate: true
