# A reference job: a built-in network with trained weights.
name: fashion-resnet8
model:
  builtin: resnet8
  weights: {path: data/fashion_resnet8.safetensors}
dataset: {path: data/fashion.npz}
