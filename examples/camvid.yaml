# Your own segmenter, on folders of images and masks.
name: camvid
task: segmentation
model: {path: data/unet.pt2}
dataset: {path: data/CamVid, ignore_label: 11}
budget: {metric: mean_iou, maximal_absolute_accuracy_degradation: 0.01}
search: {time_limit_seconds: 1200}
