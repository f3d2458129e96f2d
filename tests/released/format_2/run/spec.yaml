seed: 0
objects:
- file: ../format_1/gear.stl
  unit: mm
  up: z
  material: random
  color: random
  split: false
  scale: 1.0
  weight: 1.0
distractors:
  material: random
  color: random
  count: 0
  files: []
  distorted: 0.0
  size:
    log_uniform:
    - 0.5
    - 1.5
layout:
  count: 2
  empty: 0.0
  type: rest
  upright: true
  density: 0.1
camera:
  resolution:
  - 64
  - 48
  distortion: []
  placement:
    distance: 400.0
    roll: 0.0
    aim_jitter: 0.0
    type: hemisphere
    elevation: 80.0
    azimuth:
      uniform:
      - 0.0
      - 360.0
  effects:
    exposure:
      uniform:
      - -0.5
      - 0.5
    tint: 0.04
    blur:
      uniform:
      - 0.0
      - 0.8
    noise:
      uniform:
      - 0.0
      - 3.0
    saturation: 1.0
    contrast: 1.0
    jpeg:
      uniform:
      - 80
      - 98
lighting:
  hdri:
    choice:
    - city
    - courtyard
    - forest
    - interior
    - night
    - studio
    - sunrise
    - sunset
  rotation:
    uniform:
    - 0.0
    - 360.0
  intensity: 1.0
  ambient: 0.0
  ambient_color: white
  lights: []
background: {}
render:
  engine: fast
  shading: false_color
  passes:
  - rgb
  - instance
  samples: 8
  device: auto
version: 1
splits:
  train:
    scenes: 1
    views: 2
  val:
    scenes: 10
    views: 10
    dataset: ../format_1/run/coco/val.json
labels:
  boxes: visible
  min_visibility: 0.1
style:
- type: sobel
  black: 40.0
augment:
- type: flip
  bake: true
  horizontal: 1.0
  vertical: 0.0
- type: crop
  bake: true
  size: 0.9
export:
- coco
real:
  dataset: ../format_1/run/coco/train.json
  images: 1
  share: 0.2
train:
  type: yolo
  task: segment
  model: tiny-seg.yaml
  epochs: 300.0
  minutes: null
  batch: 4
  lr: 0.01
  crop: 64
  scale: 1.0
  pyramid: null
  device: auto
