# LM-O from geometry alone: the scans' colours are not used.
version: 1
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm, marked: 0.2}
distractors:
  count: {uniform: [14, 28]}
  size: {log_uniform: [0.35, 1.2]}
  distorted: 0.15
layout:
  type: rest
  count: {uniform: [16, 28]}
  upright: true
  density: {uniform: [0.35, 0.8]}
camera:
  intrinsics: {fx: 572.4, fy: 573.6, cx: 325.3, cy: 242.0}
  placement:
    distance: {uniform: [700, 1300]}
    elevation: {uniform: [10, 85]}
    roll: {normal: [0, 25]}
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
  train: {scenes: 3000, views: 2}
labels: {boxes: amodal, min_visibility: 0.12}
export: []
train: {type: yolo, model: dinov2, minutes: 53}
