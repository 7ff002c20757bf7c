# A reference job: a built-in network with trained weights.
name: fashion-mnist-cnn
model:
  builtin: mnist_cnn
  weights: {path: data/fashion_mnist_cnn.safetensors}
dataset: {path: data/fashion.npz}
