# A table with no header, so the label column is given by its position.
name: letter
model: {builtin: mlp}
dataset:
  path: data/letter/letter-recognition.data
  label: 0
