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
  type: conveyor
  count: 8
  empty: 0.0
  width: 300.0
  length: null
  speed: 300.0
  upright: false
  frame:
    material: metal
camera:
  resolution:
  - 64
  - 48
  distortion: []
  placement:
    type: top_down
    distance: null
    roll: 0.0
    aim_jitter: 0.0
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
  stereo:
    baseline: 50.0
video:
  fps: 30.0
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
  - forward_flow
  - backward_flow
  samples: 8
  device: auto
version: 1
splits:
  train:
    scenes: 1
    views: 2
labels:
  boxes: visible
  min_visibility: 0.1
device: auto
style: []
augment: []
export:
- mot
