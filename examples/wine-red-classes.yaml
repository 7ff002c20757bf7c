# A table with semicolons. Each grade is a class.
name: wine-red-classes
model: {builtin: mlp}
dataset:
  path: data/wine-quality/winequality-red.csv
  label: quality
