# Needs no files: a small CNN is trained on scikit-learn's digits, then compressed.
name: digits
model: {builtin: mnist_cnn}
dataset: {builtin: digits}
budget: {maximal_relative_accuracy_degradation: 1.0}
