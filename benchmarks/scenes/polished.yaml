# Path-traced piles of polished pins and turned pulleys, with the passes that give their true lines.
extends: ../../scenes/metal_bin.yaml
render: {passes: [depth, normal]}
splits:
  train: null
  val: {scenes: 6, views: 1}
export: []
train: null
