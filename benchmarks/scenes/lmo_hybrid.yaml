# The hybrid method on LM-O's objects, for its ablation.
extends: ../../scenes/hybrid_classification.yaml
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm, size: 400}
camera: {resolution: [128, 128]}
splits:
  train: {scenes: 400}
  val: null
export: []
train: {type: yolo, model: resnet18, epochs: 1}
