# A timm model by name. Its ImageNet head is replaced and trained first.
name: ants-and-bees-timm
model: {hub: timm/resnet18.a1_in1k}
dataset: {path: data/hymenoptera/hymenoptera_data.zip}
search: {time_limit_seconds: 1200}
