# Your own detector, on images with VOC's XML. It needs no loss.
name: blood-cells
model: {path: data/detector.pt2, outputs: [boxes, scores]}
dataset: {path: data/BCCD}
budget: {metric: map_50, maximal_absolute_accuracy_degradation: 0.02}
search: {time_limit_seconds: 1200}
