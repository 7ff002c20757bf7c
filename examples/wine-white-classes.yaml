# A table with semicolons. Each grade is a class.
name: wine-white-classes
model: {builtin: mlp}
dataset:
  path: data/wine-quality/winequality-white.csv
  label: quality
