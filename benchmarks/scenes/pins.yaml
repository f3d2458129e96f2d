# The metal piles that `benchmarks/speed.py` times. Every view has all 60 pins, under a light of its own.
extends: ../../scenes/metal_bin.yaml
objects:
  - {file: ../../scenes/parts/cell/pin.stl, unit: mm, material: polished, count: 60}
layout: {between_views: {remove_top: 0}}
splits:
  train: {scenes: 40, views: 4}
  val: null
train: null
