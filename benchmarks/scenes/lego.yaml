# The clustering paper's experiment, at half its resolution and with a short training.
version: 1
objects:
  - {file: ../data/lego/*.stl, unit: mm, material: {choice: [plastic, glossy]}}
layout: {type: float, count: {uniform: [1, 5]}, radius: 45}
camera:
  resolution: [320, 240]
  placement: {distance: {uniform: [100, 180]}, elevation: {uniform: [0, 90]}}
splits:
  train: {scenes: 1200, views: 1}
  val:
    scenes: 200
    views: 1
    layout: {type: drop, count: {uniform: [1, 5]}}
    camera:
      placement: {type: top_down, distance: {uniform: [100, 180]}}
export: []
train: {type: yolo, model: dinov2, epochs: 6, crop: 160, pyramid: [1]}
