# The hybrid method on LM-O's objects, for its ablation. LM-O shows them from all around and from low down, so they take
# any heading, and the cameras stand further aside.
extends: ../../scenes/hybrid_classification.yaml
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm, size: 600}
layout:
  type: float
  angles: [{uniform: [-45, 45]}, {uniform: [-45, 45]}, {uniform: [-180, 180]}]
background: {images: ../data/photos_small}
camera:
  resolution: [128, 128]
  fov: 35
  placement:
    type: fixed
    poses:
      - position: [0, 0, &height {choice: [650, 900, 1300]}]
      - position: [0, 900, *height]
      - position: [900, 0, *height]
      - position: [900, 900, *height]
splits:
  train: {scenes: 400}
  val: null
export: []
train: {type: yolo, model: dinov2, size: 96, epochs: 1}
