# A Hugging Face model on a zip of photos. Its ImageNet head is replaced and trained first.
name: ants-and-bees
model: {hub: microsoft/resnet-50}
dataset: {path: data/hymenoptera/hymenoptera_data.zip}
search: {time_limit_seconds: 600}
