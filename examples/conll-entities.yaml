# A trained tagger, scored by whole entities.
name: conll-entities
model: {hub: dslim/bert-base-NER}
dataset:
  train: {path: data/CoNLL-2003/eng.train}
  validation: {path: data/CoNLL-2003/eng.testa}
  test: {path: data/CoNLL-2003/eng.testb}
search: {time_limit_seconds: 1200}
