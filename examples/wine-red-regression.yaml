# A regression metric makes the grade a number. The error may grow by 1%.
name: wine-red-regression
model: {builtin: mlp}
dataset:
  path: data/wine-quality/winequality-red.csv
  label: quality
budget: {metric: rmse}
