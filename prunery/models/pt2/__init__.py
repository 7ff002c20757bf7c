"""Read a `.pt2` archive as data, and lift it to trainable layers."""
