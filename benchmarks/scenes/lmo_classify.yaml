# A classifier of LM-O's objects, from geometry alone.
extends: lmo.yaml
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm}
layout: {type: rest, count: {uniform: [10, 20]}, density: {uniform: [0.2, 0.6]}}
distractors: {count: {uniform: [4, 14]}}
splits:
  train: {scenes: 600, views: 2}
labels: {min_visibility: 0.45}
train: {type: yolo, task: classify, minutes: 8, lr: auto}
