# A timm model by name. The folders' labels are not used.
name: ants-and-bees-no-labels
model: {hub: timm/resnet18.a1_in1k}
dataset: {path: data/hymenoptera/hymenoptera_data.zip}
budget: {metric: agreement, maximal_relative_accuracy_degradation: 5}
search: {time_limit_seconds: 1200}
