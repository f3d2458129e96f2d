# yaml-language-server: $schema=../schemas/scene.schema.json
# Motors and five other parts in a bin. The detector learns from line drawings of false-colour renders, and is
# scored on lit, path-traced renders that look nothing like them.
version: 1
seed: 0

objects:
  - {file: parts/motor.step, weight: 2}
  - {file: parts/*.stl, unit: mm}
distractors:
  count: {uniform: [0, 3]}

layout:
  type: drop
  count: {uniform: [8, 18]}
  container: {type: bin, size: [{uniform: [300, 400]}, {uniform: [240, 280]}, 90], wall: 3}

camera:
  resolution: [640, 480]
  fov: 45
  placement:
    type: hemisphere
    distance: {uniform: [480, 620]}
    elevation: {uniform: [55, 90]}

lighting:
  hdri: {choice: [interior, studio, courtyard]}

render:
  engine: fast
  shading: false_color

splits:
  train: {scenes: 300, views: 5}
  val: {scenes: 12, views: 2, render: {engine: kubric, shading: lit}}

labels: {min_visibility: 0.25}

style: {type: canny}
augment:
  - {type: line_fusion}

export: [yolo, coco]
train: {type: yolo, model: resnet18, epochs: 4, scale: 0.6, crop: 192}
