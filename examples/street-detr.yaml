# A hub detector on photos with no labels, judged by the boxes that it keeps.
name: street-detr
model: {hub: facebook/detr-resnet-50}
dataset: {path: data/CamVid/val, preprocessing: {resize: [240, 320]}}
budget: {metric: agreement, maximal_relative_accuracy_degradation: 30}
search: {time_limit_seconds: 1200}
