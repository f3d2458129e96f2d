seed: 0
objects:
- file: ../format_1/gear.stl
  unit: mm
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
    scenes: 1
    views: 1
    render:
      passes: []
labels:
  boxes: visible
  min_visibility: 0.1
device: auto
style:
- type: canny
  low: 30.0
  high: 90.0
  blur: 0.8
augment: []
export:
- yolo
train:
  type: yolo
  task: detect
  model: ../format_1/tiny.yaml
  epochs: 300.0
  minutes: null
  batch: 4
  lr: 0.01
  crop: 64
  scale: 1.0
  pyramid: null
