# A question answerer, on SQuAD's JSON.
name: squad-answers
model: {hub: distilbert/distilbert-base-cased-distilled-squad}
dataset:
  train: {path: data/squad/train.json}
  validation: {path: data/squad/dev.json}
  test: {path: data/squad/test.json}
budget: {maximal_relative_accuracy_degradation: 3}
search: {time_limit_seconds: 1200}
