# A regression metric makes the grade a number. The error may grow by 1%.
name: wine-white-regression
model: {builtin: mlp}
dataset:
  path: data/wine-quality/winequality-white.csv
  label: quality
budget: {metric: rmse}
