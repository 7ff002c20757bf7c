# A trained transformer. It has seen SST-2's training sentences, so it is validated on dev.csv.
name: sst2
model: {hub: distilbert/distilbert-base-uncased-finetuned-sst-2-english}
dataset:
  train: {path: data/sst2/train.csv}
  validation: {path: data/sst2/dev.csv}
  test: {path: data/sst2/test.csv}
  text: text
  label: label
search: {time_limit_seconds: 1800}
