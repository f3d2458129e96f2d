version: 1
objects: [{file: gear.stl, unit: mm}]
layout: {type: rest, count: 2, upright: true, density: 0.1}
camera: {resolution: [64, 48], placement: {elevation: 80, distance: 400}}
render: {shading: false_color}
splits:
  train: {scenes: 1, views: 2}
  val: {scenes: 1, views: 1, render: {passes: [depth, normal, uv]}}
style: {type: canny}
train: {type: yolo, model: tiny.yaml, epochs: 300, batch: 4, crop: 64, lr: 0.01}
