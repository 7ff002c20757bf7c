# News stories: a linear SVM on a bag of words, whose vocabulary is cut down.
name: r8
model: {builtin: linear_svm}
dataset:
  train: {path: data/reuters-r8/r8-train.csv.gz}
  test: {path: data/reuters-r8/r8-test.csv.gz}
  text: text
  label: label
compression: {algorithm: term_selection}
# Read only by `prunery compare`.
compare:
  weightings: [constant, sigmoid]
  c: [0, 2]
