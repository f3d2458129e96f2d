# yaml-language-server: $schema=../schemas/scene.schema.json
# Parts ride a belt under a fixed camera. The model learns from many short clips; `val` is one longer video with flow.
version: 1
objects:
  - {file: parts/motor.step}
  - {file: parts/bracket.stl, unit: mm, material: {choice: [metal, plastic]}}
  - {file: parts/gear.stl, unit: mm, material: {choice: [turned, cast]}, keypoints: {bore: [0, 0, 0]}}
distractors: {count: {uniform: [0, 3]}}

layout: {type: conveyor, width: 300, speed: {uniform: [150, 350]}, count: {uniform: [10, 22]}}
video: {fps: 30}

camera:
  placement: {type: hemisphere, distance: {uniform: [520, 620]}, elevation: {uniform: [70, 90]}, azimuth: {normal: [-90, 6]}}
  effects: {shutter: {uniform: [0.001, 0.008]}, f_number: 4}
lighting:
  lights: [{type: area, at: camera}]

splits:
  train: {scenes: 700, views: 1}
  val: {scenes: 1, views: 90, render: {passes: [forward_flow, backward_flow]}}

labels: {min_visibility: 0.25}
export: [mot, yolo_obb, yolo_pose]
train: {type: yolo, minutes: 4}
