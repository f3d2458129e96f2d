# yaml-language-server: $schema=scene.schema.json
# A detector for these parts that knows nothing of your camera: it finds them from about 40 pixels long in a
# photograph of any size, in any resting pose, from low to overhead, alone or in clutter. Lengths are millimetres.
version: 1

# With an unknown distance, size says nothing, so `size` shows small and large parts equally well. To tell parts apart
# by their size, remove it and give your camera's lens and distance below.
# If you know how they look, say so for each, as in `material: metal` or `color: black`, or `color: file`.
objects:
$OBJECTS

distractors:                 # unlabelled clutter, which teaches what is not a part
  count: {uniform: [0, 12]}
  size: {log_uniform: [0.4, 1.3]}
  distorted: 0.1             # near misses, made from the parts themselves
  alike: 0.3                 # in a colour that you state for a part

layout:
  type: rest                 # side by side; for piles, use `drop` with `container: {type: bin}`
  count: {uniform: [12, 30]}
  density: {uniform: [0.1, 0.6]}
  empty: 0.05                # the fraction of scenes with no part at all
  # upright: true            # if they always stand on their base

camera:
  resolution: [640, 480]     # of the renders
  fov: {uniform: [30, 65]}
  placement:
    type: hemisphere
    distance: {log_uniform: [550, 1100]}
    elevation: {normal: [90, 38]}
    roll: {normal: [0, 15]}
    aim_jitter: 0.3
  effects:
    exposure: {uniform: [-1.3, 0.7]}
    blur: {uniform: [0.2, 1.2]}
    noise: {uniform: [0, 5]}
    jpeg: {uniform: [60, 95]}

lighting:                    # a random HDRI, and these
  lights:
    - {type: point, count: {uniform: [0, 2]}}

# Photographs of the workplace, with none of the parts in them, mean fewer false positives.
# background: {images: photos}

render: {engine: fast, shading: lit}

splits:
  train: {scenes: $SCENES, views: 2}
  val: {scenes: 8, views: 1}

labels: {boxes: visible, min_visibility: 0.25}

# `absynth cluster` shows which parts look alike. This merges them, and `second_stage: true` in `train` names them again.
# cluster: {type: dinov2}

export: [yolo, coco]
train:
  type: yolo
  model: cascade             # real time on a CPU. `dinov2` is more accurate, and takes seconds a picture.
  minutes: 12
