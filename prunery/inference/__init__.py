"""Raw data to inputs, running a file, and outputs to answers.

It needs no torch. Steps are read by attribute, in the form of `preprocessing.json`.
"""
