"""Cross-validates simple classifiers, to say which is worth compressing."""
