# The piles that `benchmarks/speed.py` times.
extends: ../../scenes/bin_picking.yaml
objects:
  - {file: ../../scenes/parts/motor.step, weight: 2}
  - {file: "../../scenes/parts/[bp]*.stl", unit: mm}
  - {file: ../../scenes/parts/gear.stl, unit: mm}
layout: {count: 25}
distractors: null
render: {shading: false_color}
style: {type: canny}
augment: [{type: line_fusion}]
cluster: null
splits:
  train: {scenes: 40, views: 20}
  val: null
train: null
