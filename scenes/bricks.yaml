# yaml-language-server: $schema=../schemas/scene.schema.json
# Toy bricks that look alike, after "Clustering Visual Similar Objects for Enhanced Synthetic Image Data for Object
# Detection": the detector trains on floating bricks before a random HDRI, and is scored on dropped ones from above.
version: 1

objects:
  - {file: parts/bricks/*.stl, unit: mm, material: {choice: [plastic, glossy]}}

layout: {type: float, count: {uniform: [1, 5]}, radius: 60}
camera:
  placement: {type: hemisphere, distance: {uniform: [200, 350]}, elevation: {uniform: [0, 90]}}

splits:
  train: {scenes: 1000, views: 1}
  val:
    scenes: 40
    views: 1
    layout: {type: drop, count: {uniform: [1, 5]}}
    camera:
      placement: {type: top_down, distance: {uniform: [200, 350]}}

cluster: {type: dinov2}
train: {type: yolo, model: dinov2, minutes: 8, second_stage: true}    # which names the brick within a merged class
