# A short training on the parts of the LEGO photographs, for comparing styles.
version: 1
objects:
  - {file: ../data/lego_real/models/*.stl, unit: mm, size: {log_uniform: [70, 140]}}
layout: {type: rest, count: {uniform: [12, 30]}, density: {uniform: [0.1, 0.6]}}
camera:
  placement: {distance: {log_uniform: [550, 1100]}, elevation: {normal: [90, 38]}, aim_jitter: 0.3}
render: {passes: [uv]}
splits:
  train: {scenes: 150, views: 2}
export: []
train: {type: yolo, model: resnet18, epochs: 6, crop: 128, scale: 0.55, batch: 8}
