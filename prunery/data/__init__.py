"""Files in; training, validation and test splits and their preprocessing out."""
