# A short training on LM-O, for comparing styles.
extends: lmo.yaml
splits:
  train: {scenes: 300, views: 2}
train: {type: yolo, model: resnet18, minutes: null, epochs: 4, crop: 160, scale: 0.8, batch: 8}
