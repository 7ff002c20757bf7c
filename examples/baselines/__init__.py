"""Trains the small models that three of the example jobs start from."""
