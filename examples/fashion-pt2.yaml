# A model of your own, saved by prunery.export_model or torch.export.
name: fashion-pt2
model: {path: data/fashion_resnet8.pt2}
dataset: {path: data/fashion.npz}
