# Colour images in an .npz. With no weights given, the baseline is trained first.
name: cifar10
model: {builtin: resnet8}
dataset: {path: data/cifar10-subset/cifar10.npz}
