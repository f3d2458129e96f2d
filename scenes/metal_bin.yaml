# yaml-language-server: $schema=../schemas/scene.schema.json
# Steel pins or pulleys in a small glossy bin, under a fixed 3D camera. `absynth init --bin` writes such a scene for
# your own cell.
version: 1

objects:                     # each count is that of a bin of that part
  - {file: parts/cell/pin.stl, unit: mm, material: polished, color: silver, count: {uniform: [20, 60]}}
  - {file: parts/cell/pulley.stl, unit: mm, material: turned, count: {uniform: [8, 22]}}

layout:
  type: drop
  kinds: 1                   # a bin holds one kind of part
  container:
    type: bin
    size: [165, 100, 75]     # of its inner floor, and its height
    slope: 4
    color: {choice: [royalblue, firebrick, dimgray]}
    material: glossy         # so the walls show mirror images, which are never labelled
  between_views: {remove_top: {uniform: [2, 8]}, relight: true}    # six pictures of each simulated pile

camera:
  calibration: parts/cell/camera_info.yml
  resolution: [640, 480]     # the same view, at half the size
  placement:
    type: fixed
    poses: [{position: [{normal: [0, 15]}, {normal: [-40, 15]}, 500], roll: {normal: [0, 5]}}]

lighting:
  intensity: {log_uniform: [0.3, 1.2]}
  lights:
    - {type: point, count: {uniform: [0, 2]}}
    - {type: spot, at: camera, intensity: {log_uniform: [0.1, 1]}}    # its projector

splits:
  train: {scenes: 150, views: 6}
  val:
    scenes: 6
    views: 2
    render: {engine: kubric}
    camera: {effects: {depth_noise: structured_light}}    # adds the pass `sensor_depth`

labels: {min_visibility: 0.4}
train: {type: yolo, task: segment, minutes: 10}
# pose: {type: lines}        # `predict --camera FILE --depth FOLDER` then gives poses, and an order to pick in
