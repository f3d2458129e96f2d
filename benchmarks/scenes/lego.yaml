version: 1
objects:
  - {file: ../data/lego_real/models/*.stl, unit: mm, size: {log_uniform: [70, 140]}}
distractors:
  count: {uniform: [2, 12]}
  size: {log_uniform: [0.5, 1.4]}
  distorted: 0.15
layout:
  type: rest
  count: {uniform: [12, 30]}
  empty: 0.05
  density: {uniform: [0.1, 0.6]}
camera:
  fov: {uniform: [30, 65]}
  placement:
    distance: {log_uniform: [500, 1000]}
    elevation: {uniform: [20, 90]}
    roll: {normal: [0, 15]}
    aim_jitter: 0.3
  effects:
    exposure: {uniform: [-1.3, 0.7]}
    blur: {uniform: [0.2, 1.2]}
    noise: {uniform: [0, 5]}
    jpeg: {uniform: [60, 95]}
lighting:
  lights:
    - {type: point, count: {uniform: [0, 2]}}
splits:
  train: {scenes: 1000, views: 2}
labels: {min_visibility: 0.25}
export: []
train: {type: yolo, model: dinov2, minutes: 25}
