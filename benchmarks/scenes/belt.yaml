# Videos of a conveyor with both flows, for the speed benchmark.
extends: ../../scenes/conveyor.yaml
camera: {effects: null}
render: {shading: false_color, passes: [forward_flow, backward_flow]}
splits:
  train: {scenes: 20, views: 100}
  val: null
export: [mot]
train: null
