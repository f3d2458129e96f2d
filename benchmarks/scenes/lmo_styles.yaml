# A short training on LM-O, for comparing styles.
extends: lmo.yaml
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm}
layout: {type: rest, count: {uniform: [10, 20]}, density: {uniform: [0.2, 0.6]}}
splits:
  train: {scenes: 300, views: 2}
labels: {min_visibility: 0.2}
train: {type: yolo, model: cascade, minutes: 3}
