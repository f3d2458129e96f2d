# yaml-language-server: $schema=../schemas/scene.schema.json
# Which pockets of a tray hold a gear, and which hold something else.
version: 1

objects:
  - {file: parts/gear.stl, unit: mm, material: {choice: [turned, cast]}}
distractors: {count: {uniform: [0, 2]}, size: {uniform: [0.5, 0.9]}}    # unlabelled, in pockets that have no gear
fixtures:                    # with no `position`, it stands on the floor at the origin
  - {file: parts/cell/tray.stl, unit: mm, color: {choice: ['#202020', navy]}, material: plastic}

layout:
  type: grid                 # each part is lowered into its pocket
  shape: [4, 3]
  pitch: [80, 80]
  present: {uniform: [0.3, 1]}
  jitter: 1.5
  rotation: {uniform: [0, 360]}

camera:
  placement: {type: hemisphere, distance: {uniform: [500, 650]}, elevation: {uniform: [70, 90]}}
lighting:
  lights: [{type: area, at: camera}]    # a ring light
# background: {plate: empty.jpg}        # with a fixed camera: its own photograph of the empty tray

splits:
  train: {scenes: 400, views: 2}
  val: {scenes: 8, views: 1, render: {engine: kubric}}
train: {type: yolo, minutes: 8}
