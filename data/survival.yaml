# Time to an event. Patients who were still alive when last seen have `died` 0.
input: veterans.csv
output: ../runs/survival
target: {time: days, event: died}
steps:
  - {method: lasso, rule: best}
evaluate: true
