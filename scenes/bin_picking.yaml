# yaml-language-server: $schema=../schemas/scene.schema.json
# Motors and six other parts in a bin, of which two gears look alike. The detector learns from line drawings of the fast
# engine's renders, and is scored on path-traced ones.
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
  shading: lit

splits:
  train: {scenes: 300, views: 4}
  val: {scenes: 12, views: 2, render: {engine: kubric}}

labels: {min_visibility: 0.25}

style: {type: geometric}
augment:
  - {type: line_fusion, background: 0.3, foreground: 0.1}
cluster: {type: dinov2}

export: [yolo, coco]
train: {type: yolo, minutes: 10}
