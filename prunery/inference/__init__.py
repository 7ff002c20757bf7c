"""Raw data to inputs, running a file, and outputs to answers.

It needs neither torch nor the rest of Prunery, so it works wherever it is copied. Steps are read
by attribute, in the form of `preprocessing.json`.
"""
