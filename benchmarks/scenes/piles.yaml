# The piles that `benchmarks/speed.py` times.
extends: ../../scenes/bin_picking.yaml
layout: {count: 25}
distractors: null
splits:
  train: {scenes: 40, views: 20}
  val: null
train: null
