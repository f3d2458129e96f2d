# One class a part, with every part at one size, as the clusterer compares them.
version: 1
objects:
  - {file: ../data/lego/*.stl, unit: mm, size: {log_uniform: [70, 140]}}
layout: {type: rest, count: {uniform: [12, 20]}, density: {uniform: [0.1, 0.4]}}
camera:
  placement: {distance: {log_uniform: [650, 1000]}, elevation: {normal: [90, 38]}}
splits:
  train: {scenes: 250, views: 2}
  val: {scenes: 60, views: 2}
labels: {min_visibility: 0.5}
export: []
train: {type: yolo, minutes: 3}
