# yaml-language-server: $schema=../schemas/scene.schema.json
# The hybrid method of github.com/saiabinesh/hybrid-synth: one object an image, on a floor that carries a photograph,
# under a coloured lamp. The last layer of an ImageNet ResNet learns to name it.
version: 1

objects:                     # several models to a class, all shown about as large
  - {file: parts/bricks/brick_*.stl, unit: mm, class: brick, size: 400}
  - {file: parts/bricks/plate_*.stl, unit: mm, class: plate, size: 400}
  - {file: parts/gear*.stl, unit: mm, class: gear, size: 400}
  - {file: parts/br*.stl, unit: mm, class: mount, size: 400}
  - {file: parts/bearing_block.stl, unit: mm, class: mount, size: 400}

layout:
  type: float
  count: 1
  radius: 1
  floor: true
  angles: [{uniform: [-45, 45]}, {uniform: [-45, 45]}, {uniform: [-45, 45]}]

background:
  pictures: panoramas        # views of Blender's bundled ones
  # images: photos           # or your own photographs

lighting:
  intensity: 0
  ambient: 0.15
  lights:
    - type: point
      color: tinted
      intensity: {uniform: [0.3, 2]}
      position: [{uniform: [-1000, 1000]}, {uniform: [-1000, 1000]}, 2500]

camera:
  resolution: [224, 224]
  fov: 45
  placement:
    type: fixed
    poses:                   # offset by (0, 0), (0, d), (d, 0) and (d, d), and aimed at the object
      - position: [0, 0, &height {choice: [650, 900, 1300]}]
      - position: [0, 400, *height]
      - position: [400, 0, *height]
      - position: [400, 400, *height]
  effects:
    saturation: {choice: [0.5, 1, 1.5]}
    contrast: {choice: [1, 1.5]}

splits:
  train: {scenes: 600, views: 4}
  val:
    scenes: 40
    views: 2
    render: {engine: kubric}
    layout: {type: rest, count: 1}
    lighting: {intensity: 1, ambient: 0, lights: []}
    camera:
      placement: {type: hemisphere, distance: {uniform: [700, 1200]}, elevation: {uniform: [45, 90]}}

export: [yolo_classify]
# The paper has `model: resnet152` and `size: 224`, which take about ten times as long.
train: {type: yolo, task: classify, images: whole, model: resnet50, layers: last, lr: auto, patience: 5, epochs: 2}
